"""A model's results on labelled documents."""

import math
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import msgspec
import numpy as np

from textcls.documents import Document, label_set, with_ancestors
from textcls.errors import InputError, quote_all
from textcls.evaluation.metrics import Confusion, Summary, count_pairs, summarize, summarize_levels
from textcls.kernels.arrays import F32, F64, Bool
from textcls.model.fitted import Model
from textcls.model.predictions import Predictions

CALIBRATION_BINS = 15


class Bin(NamedTuple):
    """The documents whose confidence falls in one range."""

    documents: int
    confidence: float
    accuracy: float


@dataclass(frozen=True)
class Evaluation:
    model: Model
    documents: Sequence[Document]
    predictions: Predictions
    right: Bool  # whether each document's best label is true
    confusion: Confusion  # of single labels: each that was found, and each that was missed
    best: Summary
    with_abstention: Summary  # what the worker's messages would score
    levels: list[Summary]  # the same at each depth of a hierarchy, from the top

    @property
    def calibration_error(self) -> float:
        return calibration_error(self.predictions.confidence, self.right)

    @property
    def answered(self) -> float:
        """The share of documents whose message has a label."""
        given, has_label = self.predictions.given, self.predictions.abstention == 0
        return float((has_label if given is None else has_label & given.any(axis=1)).mean())

    def to_json(self) -> dict[str, Any]:
        return {
            "model": self.model.version,
            **_to_json(self.best),
            "calibration_error": self.calibration_error,
            "with_abstention": _to_json(self.with_abstention),
            "answered": self.answered,
            **({"levels": list(map(_to_json, self.levels))} if self.levels else {}),
        }


def evaluate(model: Model, documents: Sequence[Document]) -> Evaluation:
    """Score the best labels, and beside them those that remain after abstention."""
    truths = [document.label for document in documents if document.label is not None]
    if not documents or len(truths) < len(documents):
        raise InputError("evaluation needs documents that each have a label")
    check_labels(model, documents)
    predictions, separator = model.classify(documents), model.hierarchy
    best = count_pairs(truths, model.answers(predictions, abstain=False))
    served = count_pairs(truths, model.answers(predictions))
    right = [
        model.labels[label] in label_set(with_ancestors(truth, separator))
        for truth, label in zip(truths, predictions.best.tolist(), strict=True)
    ]
    return Evaluation(
        model,
        documents,
        predictions,
        np.array(right),
        _between_labels(best),
        summarize(best),
        summarize(served),
        summarize_levels(served, separator) if separator else [],
    )


def _between_labels(confusion: Confusion) -> Confusion:
    """Pair each true label with itself if it was given, and else with each that came instead."""
    pairs: Counter[tuple[str, str]] = Counter()
    for (truth, given), count in confusion.items():
        true, said = label_set(truth), label_set(given)
        for label in true:
            for other in [label] if label in said else set(said).difference(true):
                pairs[label, other] += int(count)
    return dict(sorted(pairs.items()))


def calibration_bins(confidence: F32, right: Bool) -> list[Bin]:
    """Group documents in equal ranges of confidence, leaving out the empty ones."""
    bins = np.minimum((confidence * CALIBRATION_BINS).astype(np.int64), CALIBRATION_BINS - 1)
    sums = zip(
        *(np.bincount(bins, each).tolist() for each in (None, confidence, right)), strict=True
    )
    return [Bin(count, sure / count, hits / count) for count, sure, hits in sums if count]


def calibration_error(confidence: F32, right: Bool) -> float:
    """Expected calibration error: the mean gap between a bin's confidence and its accuracy.

    >>> calibration_error(np.float32([0.75, 0.75, 1, 1]), np.array([True, False, True, True]))
    0.125
    """
    bins = calibration_bins(confidence, right)
    return sum(each.documents * abs(each.confidence - each.accuracy) for each in bins) / len(right)


def coverage_curve(confidence: F32, right: Bool) -> tuple[F64, F64, F64]:
    """For each threshold, highest first: it, the share of documents it keeps, their precision."""
    order = np.argsort(-confidence, kind="stable")
    thresholds = confidence[order].astype(np.float64)
    # No threshold can part documents of equal confidence.
    last = np.flatnonzero(np.diff(thresholds, append=-1.0))
    return thresholds[last], (last + 1) / len(right), np.cumsum(right[order])[last] / (last + 1)


def check_labels(model: Model, documents: Sequence[Document]) -> None:
    truths = [label_set(document.label) for document in documents]
    found = set(chain.from_iterable(truths))
    unknown = found.difference(model.labels)
    count = sum(not unknown.isdisjoint(truth) for truth in truths)
    if unknown and unknown == found:
        raise InputError(
            f"the documents' labels ({quote_all(sorted(unknown), 5)}) are none of the model's "
            f"({quote_all(model.labels, 5)}): check the model, and --label-column"
        )
    if unknown:
        warnings.warn(
            f"the model has no class {quote_all(sorted(unknown), 5)}, "
            f"so {count:,} of the documents can only count as wrong",
            stacklevel=3,
        )


def _to_json(summary: Summary) -> dict[str, Any]:
    """A figure without data is 0, as in scikit-learn; the counts beside it tell the two apart."""

    def without_nan(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: without_nan(item) for key, item in value.items()}
        return 0.0 if math.isnan(value) else value

    figures: dict[str, Any] = without_nan(msgspec.to_builtins(summary))
    return figures
