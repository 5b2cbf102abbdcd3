"""Precision, recall and F from counts, for offline evaluation and rolling windows alike."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

import msgspec

# How many documents had each (true label, given label). None is an abstention.
# Counts that stand for a sample may be fractions.
Confusion = Mapping[tuple[str, str | None], float]


class Scores(msgspec.Struct, frozen=True):
    """Each is from 0 to 1, or NaN where there is no data."""

    precision: float
    recall: float
    f1: float


class ClassScores(Scores, frozen=True):
    support: float  # documents that are of the class
    predicted: float  # documents that were given it
    abstained: float  # documents of the class that were given no label


class Summary(msgspec.Struct, frozen=True):
    documents: float
    accuracy: float  # an abstention counts as wrong
    coverage: float  # share of the documents that were given a label
    micro: Scores
    macro: Scores
    classes: dict[str, ClassScores]


def scores(*, right: float, predicted: float, support: float) -> Scores:
    """Score one class, or several pooled.

        precision = right / predicted    recall = right / support
        F1 = 2 right / (predicted + support)

    >>> scores(right=3, predicted=4, support=6)
    Scores(precision=0.75, recall=0.5, f1=0.6)
    >>> scores(right=0, predicted=0, support=2)
    Scores(precision=nan, recall=0.0, f1=0.0)
    """
    return Scores(
        ratio(right, predicted), ratio(right, support), ratio(2 * right, predicted + support)
    )


def summarize(confusion: Confusion, labels: Iterable[str] = ()) -> Summary:
    """Score every class that was seen, and each of `labels` even if it wasn't.

    An abstention is a miss for recall and leaves precision alone. Macro averages are
    scikit-learn's: over the classes that were true or given at least once, where a precision
    or recall without data counts as 0.

    >>> summarize({("a", "a"): 2, ("a", None): 1, ("b", "a"): 1}).macro.recall
    0.3333333333333333
    """
    support: defaultdict[str, float] = defaultdict(int)
    predicted: defaultdict[str, float] = defaultdict(int)
    for (truth, given), count in confusion.items():
        support[truth] += count
        if given is not None:
            predicted[given] += count

    classes = {}
    counted = sorted(label for label in {*support, *predicted} if support[label] + predicted[label])
    for label in dict.fromkeys([*labels, *counted]):
        hits, abstained = confusion.get((label, label), 0), confusion.get((label, None), 0)
        own = scores(right=hits, predicted=predicted[label], support=support[label])
        classes[label] = ClassScores(
            own.precision, own.recall, own.f1, support[label], predicted[label], abstained
        )
    right = sum(confusion.get((label, label), 0) for label in classes)
    documents, labelled = sum(support.values()), sum(predicted.values())
    seen = [each for each in classes.values() if each.support or each.predicted]
    return Summary(
        documents=documents,
        accuracy=ratio(right, documents),
        coverage=ratio(labelled, documents),
        micro=scores(right=right, predicted=labelled, support=documents),
        macro=Scores(
            _mean([each.precision for each in seen]),
            _mean([each.recall for each in seen]),
            _mean([each.f1 for each in seen]),
        ),
        classes=classes,
    )


def count_pairs(truths: Iterable[str], given: Iterable[str | None]) -> Confusion:
    return Counter(zip(truths, given, strict=True))


def ratio(part: float, whole: float) -> float:
    """Divide, or return NaN if there is no data."""
    return part / whole if whole else math.nan


def _mean(values: list[float]) -> float:
    return ratio(math.fsum(value for value in values if not math.isnan(value)), len(values))
