"""Say in words what a model is made of, and what it learned badly."""

import warnings
from collections.abc import Iterator

import msgspec
import numpy as np

from textcls.config import Config, Factors, model_names
from textcls.features.labels import are_true, memberships
from textcls.kernels.arrays import F32, Bool
from textcls.learners.stacker import Scored
from textcls.model.fitted import Model
from textcls.model.hierarchy import Hierarchy
from textcls.training.thresholds import Aims, choose_policy

_WEAK_RECALL, _ENOUGH_EXAMPLES = 0.5, 100


def describe(config: Config, terms: int, scored: Scored) -> Iterator[str]:
    zones = {"": config.terms.body, "lead: ": config.terms.lead, "tail: ": config.terms.tail}
    views = "; ".join(zone + ", ".join(views) for zone, views in zones.items() if views)
    yield f"Terms: {terms:,} ({views})"
    off, factors = msgspec.to_builtins(Factors()), msgspec.to_builtins(config.factors)
    on = ", ".join(f"{name} = {value}" for name, value in factors.items() if value != off[name])
    yield f"Weighting: {config.weighting}" + (f", with {on}" if on else "")
    accuracies = are_true(scored.labels, scored.scores.argmax(axis=2)).mean(axis=1)
    bases = zip(model_names(config), accuracies, strict=True)
    yield "Base models, out of fold: " + ", ".join(f"{name} {right:.1%}" for name, right in bases)
    stacker = config.stacker
    yield f"Stacker: {stacker.kind}" + (f", {stacker.form}" if stacker.kind == "logistic" else "")
    if weights := stacker.class_weights:
        yield "Small classes count more: " + ", ".join(f"{c} {n}×" for c, n in weights.items())


def warn_of_weak_classes(model: Model, probabilities: F32, members: Bool) -> None:
    """Name each class whose recall is under a half, and well under that of the others."""
    config, names = model.config, model.classes
    if model.multi_label:
        flat, aims = (
            Hierarchy.of(names, None, exclusive=False),
            Aims.of(Config(), names, len(names)),
        )
        given = choose_policy(probabilities, members, flat, aims).flags(probabilities)
    else:
        given = memberships(probabilities.argmax(axis=1), len(names))
    sizes, found = members.sum(axis=0), (given & members).sum(axis=0)
    recalls = found / sizes
    scarce, confused = [], []
    for label in np.flatnonzero(recalls < min(_WEAK_RECALL, 0.6 * found.sum() / sizes.sum())):
        line = f"{names[label]!r} (recall {recalls[label]:.0%} of {sizes[label]:,}"
        instead = (given & ~members)[members[:, label] & ~given[:, label]].sum(axis=0)
        if sizes[label] < _ENOUGH_EXAMPLES or not instead.any():
            scarce.append(f"{line})")
        else:
            confused.append(f"{line}, most often taken for {names[instead.argmax()]!r})")
    used = {"--unlabelled": config.uses_unlabelled, "--vectors": config.uses_vectors}
    helps = [option for option, is_used in used.items() if not is_used]
    more = "label more examples of them" + (f", or try {' and '.join(helps)}" if helps else "")
    apart = "look for wrong labels with `textcls check`, or merge classes that overlap"
    for classes, advice in ((scarce, more), (confused, apart)):
        if classes:
            warnings.warn(f"learned badly: {', '.join(classes)}. To help, {advice}", stacklevel=4)
