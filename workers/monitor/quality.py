"""Precision and recall of each model, from a window's verdicts."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping
from typing import Literal, NamedTuple

from textcls.evaluation.metrics import Confusion, Counts, Summary, summarize
from workers.store.windows import Cell, SetVerdict, Tag, Verdict

# Stands for every label that is not one of the model's classes.
UNKNOWN = "(unknown)"

Sample = Literal["all", "audit"]
SAMPLES: tuple[Sample, ...] = ("all", "audit")
_Judged = Verdict | SetVerdict | Tag


class Quality(NamedTuple):
    """`confusion` and `summary` weight each verdict by the documents that it stands for."""

    confusion: Confusion  # empty for a multi-label model
    summary: Summary
    verdicts: Counter[str]  # as they were given, by true class
    documents: int  # that have a verdict


def measure_quality(
    cells: Mapping[Cell, int], classes: Callable[[str], Collection[str] | None]
) -> dict[tuple[str, Sample], Quality]:
    """Score each model and sample that has a verdict."""
    by_model: defaultdict[tuple[str, Sample], dict[_Judged, int]] = defaultdict(dict)
    for cell, count in cells.items():
        if isinstance(cell, _Judged) and count > 0:
            by_model[cell.model, "all"][cell] = count
            if cell.audit:
                by_model[cell.model, "audit"][cell] = count
    return {key: _score(verdicts, classes(key[0])) for key, verdicts in by_model.items()}


def _score(cells: Mapping[_Judged, int], classes: Collection[str] | None) -> Quality:
    if classes is None:
        # The model is not in the registry: all we know of its classes is what it has said.
        classes = {c.predicted for c in cells if isinstance(c, Verdict) and c.predicted}
        classes |= {c.label for c in cells if isinstance(c, Tag) and c.given and c.label}

    def named(label: str | None) -> str:
        return label if label is not None and label in classes else UNKNOWN

    confusion: Counter[tuple[str, str | None]] = Counter()
    verdicts: Counter[str] = Counter()
    sets, tags, documents = Counts(), Counter[str](), 0
    for cell, count in cells.items():
        weight = count << cell.level
        match cell:
            case Verdict():
                confusion[named(cell.truth), cell.predicted] += weight
                verdicts[named(cell.truth)] += count
            case SetVerdict():
                documents += count
                sets.documents += weight
                sets.exact += weight * cell.exact
                sets.answered += weight * (not cell.abstained)
            case Tag():
                label = named(cell.label)
                tags[label] += count * cell.true
                sets.support[label] += weight * cell.true
                sets.predicted[label] += weight * bool(cell.given)
                sets.right[label] += weight * bool(cell.true and cell.given)
                sets.abstained[label] += weight * (cell.given is None)
    # A hierarchy of single labels has both kinds. Only the sets credit a right parent.
    if documents:
        return Quality(confusion, sets.summary(), +tags, documents)
    return Quality(confusion, summarize(confusion), verdicts, verdicts.total())
