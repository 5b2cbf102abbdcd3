"""Move a model's IDF toward a stream's statistics, only as far as is harmless."""

from dataclasses import dataclass

import numpy as np

from textcls.arrays import F32
from textcls.features.statistics import Statistics
from textcls.model import Model

MAX_CHANGED = 0.005
CLIP = 1.25
STEPS = (1, 1 / 2, 1 / 4, 1 / 8, 1 / 16, 1 / 32)


@dataclass(frozen=True, slots=True)
class Accepted:
    idf: F32
    step: float
    changed: float


@dataclass(frozen=True, slots=True)
class Refused:
    reason: str


def target_idf(model: Model, stream: Statistics) -> F32:
    """The stream weighs at most as much as the training set, and moves no IDF by over a quarter."""
    trained = model.statistics
    weight = min(1.0, trained.total / max(stream.total, 1.0))
    both = Statistics(
        trained.total + weight * stream.total, trained.counts + weight * stream.counts
    )
    return np.clip(model.idf_from(both), model.idf / CLIP, model.idf * CLIP)


def guarded_idf(model: Model, stream: Statistics) -> Accepted | Refused:
    target, classes = target_idf(model, stream), len(model.labels)
    before = model.probabilities(model.sample, model.idf).argmax(axis=1)
    sizes = np.maximum(np.bincount(before, minlength=classes), 1)
    for step in STEPS:
        idf = (model.idf + step * (target - model.idf)).astype(np.float32)
        after = model.probabilities(model.sample, idf).argmax(axis=1)
        changed = np.bincount(before[before != after], minlength=classes) / sizes
        if changed.max() <= MAX_CHANGED:
            return Accepted(idf, step, float(changed.max()))
    worst = model.labels[changed.argmax()]
    return Refused(f"even 1/32 of the step would change {changed.max():.1%} of {worst}")
