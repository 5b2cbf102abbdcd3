"""What a model's labels say of its health before any feedback arrives."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from math import pi, sqrt
from typing import NamedTuple

from textcls.metrics import ratio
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
