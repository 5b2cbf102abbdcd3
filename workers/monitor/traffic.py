"""What a model's labels say of its health before any feedback arrives."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from math import fsum
from typing import NamedTuple

from textcls.evaluation.metrics import ratio
from textcls.labels import message
from textcls.labels.message import LabelCore
from workers.store.windows import (
    SCALE,
    Agreement,
    Cell,
    ConfidenceSum,
    Counts,
    KnownSum,
    Labelled,
    Opinion,
    OpinionConfidenceSum,
)


class Traffic(NamedTuple):
    """What a model said in a window, served or not. A figure without data is NaN."""

    documents: int  # that it served
    opinions: int  # on documents that the other model of a rollout served
    labels: Counter[str]
    # A calibrated confidence is the chance of being right, so its mean estimates accuracy.
    estimated_accuracy: float
    unknown_share: float  # of the documents that it served

    @property
    def abstention(self) -> float:
        scored = self.documents + self.opinions
        return ratio(scored - self.labels.total(), scored)


def count_traffic(records: Sequence[LabelCore]) -> dict[Cell, int]:
    cells: dict[Cell, int] = {}
    for model, own in _by_model(records).items():
        cells |= _count_labels(model, own, Labelled, ConfidenceSum)
        cells[KnownSum(model)] = round(fsum([record.known for record in own]) * SCALE)
    for model, others in _by_model([r.other for r in records if r.other]).items():
        cells |= _count_labels(model, others, Opinion, OpinionConfidenceSum)
    return cells


def _by_model[R: (LabelCore, message.Opinion)](records: Sequence[R]) -> dict[str, list[R]]:
    by_model = defaultdict(list)
    for record in records:
        by_model[record.model].append(record)
    return by_model


def _count_labels(
    model: str,
    records: Sequence[LabelCore | message.Opinion],
    label_cell: type[Labelled | Opinion],
    confidence_cell: type[ConfidenceSum | OpinionConfidenceSum],
) -> dict[Cell, int]:
    labels = Counter([record.label for record in records])
    cells: dict[Cell, int] = {label_cell(model, label): n for label, n in labels.items()}
    confidence = fsum([record.confidence for record in records if record.label is not None])
    cells[confidence_cell(model)] = round(confidence * SCALE)
    return cells


def count_agreement(
    records: Sequence[LabelCore],
    rollouts: Mapping[frozenset[str], str],
    classes: Callable[[str], Collection[str] | None],
) -> Counter[Cell]:
    """A class that only one model has is no disagreement: it may be why the candidate was made."""
    cells: Counter[Cell] = Counter()
    for models, rollout in rollouts.items():
        first, second = (classes(model) or () for model in models)
        answers = Counter(
            (r.label, r.other.label)
            for r in records
            if r.other and r.model in models and r.other.model in models
        )
        for (ours, theirs), count in answers.items():
            if all(label in first and label in second for label in (ours, theirs)):
                cells[Agreement(rollout, ours == theirs)] += count
    return cells


def measure_traffic(cells: Counts) -> dict[str, Traffic]:
    documents: Counter[str] = Counter()
    opinions: Counter[str] = Counter()
    confidence: Counter[str] = Counter()
    labels: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for cell, count in cells.items():
        if isinstance(cell, Labelled | Opinion):
            (documents if isinstance(cell, Labelled) else opinions)[cell.model] += count
            if cell.label is not None:
                labels[cell.model][cell.label] += count
        elif isinstance(cell, ConfidenceSum | OpinionConfidenceSum):
            confidence[cell.model] += count
    return {
        model: Traffic(
            documents[model],
            opinions[model],
            labels[model],
            ratio(confidence[model] / SCALE, labels[model].total()),
            1 - ratio(cells.get(KnownSum(model), 0) / SCALE, documents[model]),
        )
        for model in documents | opinions
    }
