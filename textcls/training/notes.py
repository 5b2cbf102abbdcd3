"""Say in words what a model is made of."""

from collections.abc import Iterator, Sequence

import msgspec

from textcls.config import Config, Factors, model_names
from textcls.kernels.arrays import F32
from textcls.learners.stacker import Scored
from textcls.training.thresholds import NEVER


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
    if never := [label for label, at in zip(labels, thresholds, strict=True) if at == NEVER]:
        more = f" and {len(never) - 10} more" if len(never) > 10 else ""
        yield f"Never given, as no threshold reaches the precision: {', '.join(never[:10])}{more}"
