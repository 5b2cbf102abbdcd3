"""Precision and recall of each model, from a window's verdicts."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping
from typing import Literal, NamedTuple

from textcls.evaluation.metrics import Confusion, Summary, summarize
from workers.store.windows import Cell, Verdict

# Stands for every label that is not one of the model's classes.
UNKNOWN = "(unknown)"

Sample = Literal["all", "audit"]
SAMPLES: tuple[Sample, ...] = ("all", "audit")


class Quality(NamedTuple):
    """`confusion` and `summary` weight each verdict by the documents that it stands for."""

    confusion: Confusion
    summary: Summary
    verdicts: Counter[str]  # as they were given, by true class


def measure_quality(
    cells: Mapping[Cell, int], classes: Callable[[str], Collection[str] | None]
) -> dict[tuple[str, Sample], Quality]:
    """Score each model and sample that has a verdict."""
    by_model: defaultdict[tuple[str, Sample], dict[Verdict, int]] = defaultdict(dict)
    for cell, count in cells.items():
        if isinstance(cell, Verdict) and count > 0:
            by_model[cell.model, "all"][cell] = count
            if cell.audit:
                by_model[cell.model, "audit"][cell] = count
    return {key: _score(verdicts, classes(key[0])) for key, verdicts in by_model.items()}


def _score(cells: Mapping[Verdict, int], classes: Collection[str] | None) -> Quality:
    if classes is None:
        # The model is not in the registry: all we know of its classes is what it has said.
        classes = {cell.predicted for cell in cells if cell.predicted is not None}
    confusion: Counter[tuple[str, str | None]] = Counter()
    verdicts: Counter[str] = Counter()
    for cell, count in cells.items():
        truth = cell.truth if cell.truth is not None and cell.truth in classes else UNKNOWN
        confusion[truth, cell.predicted] += count << cell.level
        verdicts[truth] += count
    return Quality(confusion, summarize(confusion), verdicts)
