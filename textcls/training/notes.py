"""Say in words what a model is made of, and what it learned badly."""

import warnings
from collections.abc import Iterator, Sequence

import msgspec
import numpy as np

from textcls.config import Config, Factors, model_names
from textcls.kernels.arrays import F32
from textcls.learners.stacker import Scored
from textcls.training.folds import Validation
from textcls.training.thresholds import NEVER

_WEAK_RECALL, _ENOUGH_EXAMPLES = 0.5, 100


def describe(
    config: Config, labels: Sequence[str], terms: int, scored: Scored, thresholds: F32
) -> Iterator[str]:
    zones = {"": config.terms.body, "lead: ": config.terms.lead, "tail: ": config.terms.tail}
    views = "; ".join(zone + ", ".join(views) for zone, views in zones.items() if views)
    yield f"Terms: {terms:,} ({views})"
    off, factors = msgspec.to_builtins(Factors()), msgspec.to_builtins(config.factors)
    on = ", ".join(f"{name} = {value}" for name, value in factors.items() if value != off[name])
    yield f"Weighting: {config.weighting}" + (f", with {on}" if on else "")
    accuracies = (scored.scores.argmax(axis=2) == scored.labels).mean(axis=1)
    bases = zip(model_names(config), accuracies, strict=True)
    yield "Base models, out of fold: " + ", ".join(f"{name} {right:.1%}" for name, right in bases)
    stacker = config.stacker
    yield f"Stacker: {stacker.kind}" + (f", {stacker.form}" if stacker.kind == "logistic" else "")
    if weights := stacker.class_weights:
        yield "Small classes count more: " + ", ".join(f"{c} {n}×" for c, n in weights.items())
    if never := [label for label, at in zip(labels, thresholds, strict=True) if at == NEVER]:
        more = f" and {len(never) - 10} more" if len(never) > 10 else ""
        yield f"Never given, as no threshold reaches the precision: {', '.join(never[:10])}{more}"


def warn_of_weak_classes(config: Config, names: Sequence[str], validation: Validation) -> None:
    """Name each class whose recall is under a half, and well under that of the others."""
    labels, given = validation.labels, validation.probabilities.argmax(axis=1)
    sizes = np.bincount(labels, minlength=len(names))
    recalls = np.bincount(labels, validation.right, len(names)) / sizes
    scarce, confused = [], []
    for label in np.flatnonzero(recalls < min(_WEAK_RECALL, 0.6 * validation.accuracy)).tolist():
        line = f"{names[label]!r} (recall {recalls[label]:.0%} of {sizes[label]:,}"
        if sizes[label] < _ENOUGH_EXAMPLES:
            scarce.append(f"{line})")
        else:
            rival = int(np.bincount(given[(labels == label) & ~validation.right]).argmax())
            confused.append(f"{line}, most often taken for {names[rival]!r})")
    used = {"--unlabelled": config.uses_unlabelled, "--vectors": config.uses_vectors}
    helps = [option for option, is_used in used.items() if not is_used]
    more = "label more examples of them" + (f", or try {' and '.join(helps)}" if helps else "")
    apart = "look for wrong labels with `textcls check`, or merge classes that overlap"
    for classes, advice in ((scarce, more), (confused, apart)):
        if classes:
            warnings.warn(f"learned badly: {', '.join(classes)}. To help, {advice}", stacklevel=4)
