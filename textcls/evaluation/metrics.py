"""Precision, recall and F from counts, for offline evaluation and rolling windows alike."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import msgspec

from textcls.documents import Truth, label_set, lineage

# How many documents had each (true labels, given labels). None is an abstention.
# Counts that stand for a sample may be fractions.
Confusion = Mapping[tuple[Any, Any], float]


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
    accuracy: float  # of the whole set of labels; an abstention counts as wrong
    coverage: float  # share of the documents on which the model did not abstain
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


def _by_class() -> defaultdict[str, float]:
    return defaultdict(int)


@dataclass
class Counts:
    """All that a summary needs: documents in all, and for each class."""

    documents: float = 0
    exact: float = 0  # were given just their true labels
    answered: float = 0
    right: defaultdict[str, float] = field(default_factory=_by_class)
    support: defaultdict[str, float] = field(default_factory=_by_class)
    predicted: defaultdict[str, float] = field(default_factory=_by_class)
    abstained: defaultdict[str, float] = field(default_factory=_by_class)

    def add(self, truth: Truth, given: Truth | None, count: float = 1) -> None:
        true, said = label_set(truth), label_set(given)
        self.documents += count
        self.answered += count * (given is not None)
        self.exact += count * (given is not None and set(true) == set(said))
        for label in true:
            self.support[label] += count
            self.right[label] += count * (label in said)
            self.abstained[label] += count * (given is None)
        for label in said:
            self.predicted[label] += count

    def summary(self, labels: Iterable[str] = ()) -> Summary:
        right, support, predicted = self.right, self.support, self.predicted
        counted = sorted(name for name in {*support, *predicted} if support[name] + predicted[name])
        classes = {}
        for name in dict.fromkeys([*labels, *counted]):
            own = scores(right=right[name], predicted=predicted[name], support=support[name])
            sizes = support[name], predicted[name], self.abstained[name]
            classes[name] = ClassScores(own.precision, own.recall, own.f1, *sizes)
        seen = [classes[name] for name in counted]
        return Summary(
            documents=self.documents,
            accuracy=ratio(self.exact, self.documents),
            coverage=ratio(self.answered, self.documents),
            micro=scores(
                right=sum(right.values()),
                predicted=sum(predicted.values()),
                support=sum(support.values()),
            ),
            macro=Scores(
                _mean([each.precision for each in seen]),
                _mean([each.recall for each in seen]),
                _mean([each.f1 for each in seen]),
            ),
            classes=classes,
        )


def summarize(confusion: Confusion, labels: Iterable[str] = ()) -> Summary:
    """Score every class that was seen, and each of `labels` even if it wasn't.

    An abstention is a miss for recall and leaves precision alone. Macro averages are
    scikit-learn's: over the classes that were true or given at least once, where a precision
    or recall without data counts as 0.

    >>> summarize({("a", "a"): 2, ("a", None): 1, ("b", "a"): 1}).macro.recall
    0.3333333333333333
    """
    counts = Counts()
    for (truth, given), count in confusion.items():
        counts.add(truth, given, count)
    return counts.summary(labels)


def summarize_levels(confusion: Confusion, separator: str) -> list[Summary]:
    """Score each depth of a hierarchy, from the top, where a label counts as its node there.

    An answer that stops short of a depth at which the document has a node is an abstention there.
    A document whose true paths all end higher up says nothing of that depth.
    """

    def nodes_at(truth: Truth | None, depth: int) -> tuple[str, ...]:
        paths = (lineage(label, separator) for label in label_set(truth))
        return tuple({path[depth] for path in paths if len(path) > depth})

    levels: list[Summary] = []
    while any(nodes_at(truth, len(levels)) for truth, _ in confusion):
        counts, depth = Counts(), len(levels)
        for (truth, given), count in confusion.items():
            true, said = nodes_at(truth, depth), nodes_at(given, depth)
            if true or truth == ():
                counts.add(true, said or (() if given == () else None), count)
        levels.append(counts.summary())
    return levels


def count_pairs(truths: Iterable[Truth], given: Iterable[Truth | None]) -> Confusion:
    return Counter(zip(truths, given, strict=True))


def ratio(part: float, whole: float) -> float:
    """Divide, or return NaN if there is no data."""
    return part / whole if whole else math.nan


def _mean(values: list[float]) -> float:
    return ratio(math.fsum(value for value in values if not math.isnan(value)), len(values))
