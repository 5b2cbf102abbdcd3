"""What a model's labels say of its health before any feedback arrives."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from math import fsum, pi, sqrt
from typing import NamedTuple

from textcls.metrics import ratio
from workers.monitor.messages import LabelRecord
from workers.store.windows import SCALE, Cell, ConfidenceSum, KnownSum, Labelled


class Traffic(NamedTuple):
    """A model's labels in a window. A figure without data is NaN."""

    documents: int
    labels: Counter[str]
    # A calibrated confidence is the chance of being right, so its mean estimates accuracy.
    estimated_accuracy: float
    unknown_share: float

    @property
    def abstention(self) -> float:
        return ratio(self.documents - self.labels.total(), self.documents)


def count_traffic(records: Sequence[LabelRecord]) -> dict[Cell, int]:
    cells: dict[Cell, int] = {}
    by_model = defaultdict(list)
    for record in records:
        by_model[record.model].append(record)
    for model, own in by_model.items():
        for label, count in Counter([record.label for record in own]).items():
            cells[Labelled(model, label)] = count
        confidence = fsum([record.confidence for record in own if record.label is not None])
        cells[ConfidenceSum(model)] = round(confidence * SCALE)
        cells[KnownSum(model)] = round(fsum([record.known for record in own]) * SCALE)
    return cells


def measure_traffic(cells: Mapping[Cell, int]) -> dict[str, Traffic]:
    documents: Counter[str] = Counter()
    labels: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for cell, count in cells.items():
        if isinstance(cell, Labelled):
            documents[cell.model] += count
            if cell.label is not None:
                labels[cell.model][cell.label] = count
    return {
        model: Traffic(
            total,
            labels[model],
            ratio(cells.get(ConfidenceSum(model), 0) / SCALE, labels[model].total()),
            1 - ratio(cells.get(KnownSum(model), 0) / SCALE, total),
        )
        for model, total in documents.items()
    }


def label_drift(labels: Counter[str], expected: Mapping[str, float]) -> float:
    """Return the share of labels that would have to change to give the expected mix.

    That is the total variation distance, less what chance alone gives in a sample of this size:
    with many classes, a few hundred documents never look like the whole.

    >>> round(label_drift(Counter(a=9000, b=1000), {"a": 0.5, "b": 0.5}), 2)
    0.4
    """
    total = labels.total()
    if not total:
        return float("nan")
    names = labels.keys() | expected.keys()
    distance = sum(abs(labels[name] / total - expected.get(name, 0)) for name in names) / 2
    chance = sum(sqrt(2 / pi * share * (1 - share) / total) for share in expected.values()) / 2
    return max(0.0, distance - chance)
