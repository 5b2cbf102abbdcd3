"""Move a model's IDF toward a stream's statistics, only as far as is harmless.

Raw live IDF is a trap: a burst of one topic makes that topic's words look common, and its recall
falls. So each step is tried on the model's sample, against the training IDF, and halved until
almost no prediction changes.
"""

from dataclasses import dataclass

import numpy as np

from textcls.features.labels import memberships
from textcls.features.rows import TermRows, join_rows
from textcls.features.statistics import Statistics
from textcls.kernels.arrays import F32, Bool, offsets_of
from textcls.model.fitted import Model

# A class's recall on unseen text can fall by a few times the share that changes among the probes.
MAX_CHANGED = 0.0025
CLIP = 1.25
STEPS = tuple(0.5**halvings for halvings in range(8))
_KEPT_SHARES = (0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1)
_PROBES, _PROBE_ENTRIES = 20_000, 4_000_000


@dataclass(frozen=True, slots=True)
class Accepted:
    idf: F32
    step: float
    changed: float


@dataclass(frozen=True, slots=True)
class Refused:
    reason: str


def guarded_idf(model: Model, stream: Statistics) -> Accepted | Refused:
    """Take the longest step that changes at most `MAX_CHANGED` of each class's predictions."""
    target, probes = target_idf(model, stream), make_probes(model)

    def labels(idf: F32) -> Bool:
        probabilities = model.probabilities(probes, idf)
        if model.multi_label:
            return model.policy.flags(probabilities)
        return memberships(probabilities.argmax(axis=1), len(model.classes))

    before = labels(model.idf)
    sizes = np.maximum(before.sum(axis=0), 1)
    for step in STEPS:
        idf = (model.idf + step * (target - model.idf)).astype(np.float32)
        changed = before[(before != labels(idf)).any(axis=1)].sum(axis=0) / sizes
        if changed.max() <= MAX_CHANGED:
            return Accepted(idf, step, float(changed.max()))
    return Refused(
        f"even 1/{1 / STEPS[-1]:.0f} of the step would change {changed.max():.2%} of the "
        f"predictions of {model.labels[changed.argmax()]}; the limit is {MAX_CHANGED:.2%}"
    )


def target_idf(model: Model, stream: Statistics) -> F32:
    """The stream weighs at most as much as the training set, and moves no IDF past `CLIP` times."""
    trained = model.statistics
    weight = min(1.0, trained.total / max(stream.total, 1.0))
    both = Statistics(
        trained.total + weight * stream.total, trained.counts + weight * stream.counts
    )
    return np.clip(model.idf_from(both), model.idf / CLIP, model.idf * CLIP)


def make_probes(model: Model) -> TermRows:
    """Return the sample, with terms dropped at random until it is as hard as unseen text.

    A model is so sure of its training documents that harmful steps leave their labels alone. On
    unseen text its mean confidence, being calibrated, equals its cross-validated accuracy.
    """
    sample, chance = model.sample, np.random.default_rng(0)
    wanted = _PROBES // max(len(sample), 1)
    copies = join_rows([sample] * max(1, min(wanted, _PROBE_ENTRIES // max(len(sample.ids), 1))))
    draws = chance.random(len(copies.ids), np.float32)
    for share in _KEPT_SHARES:
        kept = draws < share
        offsets = offsets_of(kept.astype(np.int64))[copies.offsets]
        probes = TermRows(
            offsets, copies.ids[kept], copies.counts[kept], copies.words, copies.known
        )
        if model.probabilities(probes, model.idf).max(axis=1).mean() <= model.profile.accuracy:
            break
    return probes
