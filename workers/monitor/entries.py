"""The rules of the join: what is known of one id, how news changes it, and what it counts for.

An entry's counts are a function of the entry alone. A change is counted as the new entry's counts
less the old one's, which is why a repeat adds nothing and a correction takes the old verdict back.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum

import msgspec
from msgspec.structs import replace

from textcls.documents import Truth, label_set, with_ancestors
from textcls.evaluation.metrics import scores
from textcls.labels.message import Opinion
from workers.messages.feedback import Feedback
from workers.monitor.classes import Classes, FindClasses
from workers.store.windows import (
    Cell,
    Change,
    GradedPair,
    Pair,
    SetVerdict,
    Tag,
    Unmatched,
    Verdict,
)

AUDIT = "audit"
# An id that is labelled again by ever newer models keeps the last few.
_MODELS_KEPT = 4


class Outcome(StrEnum):
    """What became of a feedback message when it was read."""

    MATCHED = "matched"
    CORRECTED = "corrected"
    REPEATED = "repeated"  # or older than the verdict that stands
    WAITING = "waiting"
    UNSAMPLED = "unsampled"  # its label, if it had one, was outside the sample
    INVALID = "invalid"


class Stamp(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True):
    """How a verdict was counted, so that it can be taken back."""

    at: int
    level: int = 0
    unknown: bool = False
    rollout: str = ""
    unknown_tags: tuple[str, ...] = ()  # of a verdict on sets
    separator: str = ""  # of the model's hierarchy
    pair_separator: str = ""  # of either model's, so that both are graded alike


class Prediction(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True):
    model: str
    label: Truth | None  # always a sorted tuple from a multi-label model
    review: str | None = None
    truth: Truth | None = None
    stamp: Stamp | None = None
    other: Opinion | None = None  # without its confidence
    withheld: bool = False  # a multi-label model abstained, and did not say that no label applies

    @property
    def given(self) -> Truth | None:
        return None if self.withheld else self.label

    @property
    def takes_sets(self) -> bool:
        """Whether a truth of several labels, or none, can judge it or its pair."""
        return isinstance(self.label, tuple) or bool(self.other and self.other.labels is not None)


class Entry(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True):
    predictions: tuple[Prediction, ...] = ()  # one a model
    feedback: Truth | None = None
    feedback_timestamp: int = 0
    unmatched_at: int | None = None


@dataclass(frozen=True, slots=True)
class Context:
    now: int
    level: int  # a new verdict stands for 2**level documents
    in_sample: bool  # the id would be kept even if it were no review item
    classes: FindClasses
    rollouts: Mapping[frozenset[str], str]  # the running rollout's id, by its two models


def with_label(entry: Entry, label: Prediction, context: Context) -> Entry:
    """Count a label once for each model: the same model's later word replaces its earlier."""
    earlier = next((p for p in entry.predictions if p.model == label.model), None)
    prediction = replace(label, stamp=earlier.stamp) if earlier else label
    if prediction == earlier:
        return entry
    rest = tuple(p for p in entry.predictions if p is not earlier)
    if len(rest) >= _MODELS_KEPT:
        rest = rest[1:]
    predictions = (*rest, _stamped(prediction, entry.feedback, context))
    return replace(entry, predictions=predictions, unmatched_at=None)


def with_feedback(entry: Entry, feedback: Feedback, context: Context) -> tuple[Entry, Outcome]:
    echo, before = feedback.echo, entry
    is_news = echo and all(p.model != echo.model for p in entry.predictions)
    if echo and is_news and (echoed := _echoed(echo, context.classes(echo.model))):
        entry = with_label(
            entry, replace(echoed, review=AUDIT if feedback.audit else None), context
        )
    if isinstance(feedback.truth, tuple) and {p.takes_sets for p in entry.predictions} == {False}:
        return before, Outcome.INVALID
    if entry.feedback is not None and feedback.timestamp < entry.feedback_timestamp:
        return entry, Outcome.REPEATED
    if entry.feedback == feedback.truth:
        return replace(entry, feedback_timestamp=feedback.timestamp), Outcome.REPEATED

    unmatched_at = entry.unmatched_at
    if entry.feedback is not None:
        outcome = Outcome.CORRECTED
    elif entry.predictions:
        outcome = Outcome.MATCHED
    elif context.in_sample:
        outcome, unmatched_at = Outcome.WAITING, context.now
    else:
        outcome = Outcome.UNSAMPLED
    predictions = tuple(_stamped(p, feedback.truth, context) for p in entry.predictions)
    return Entry(predictions, feedback.truth, feedback.timestamp, unmatched_at), outcome


def changes(old: Entry, new: Entry) -> Iterator[Change]:
    """Yield each count that differs."""
    # A model that has only made room for newer ones keeps its verdict.
    models = {prediction.model for prediction in new.predictions}
    old = replace(old, predictions=tuple(p for p in old.predictions if p.model in models))
    before, after = set(_cells(old)), set(_cells(new))
    yield from ((at, cell, -1) for at, cell in before - after)
    yield from ((at, cell, 1) for at, cell in after - before)


def _echoed(echo: Opinion, classes: Classes | None) -> Prediction | None:
    """Return what feedback says that a model gave, unless that model can't have."""
    labels = label_set(echo.label) if echo.labels is None else echo.labels
    if classes is None:
        return Prediction(echo.model, echo.label if echo.labels is None else labels)
    if not classes.issuperset(labels):
        return None
    if classes.multi_label:
        # One name alone may be only the first of its labels.
        return None if echo.labels is None else Prediction(echo.model, labels)
    return Prediction(echo.model, echo.label) if len(labels) < 2 else None


def _truth(prediction: Prediction, feedback: Truth | None) -> Truth | None:
    """Feedback overrules the document's own label."""
    for truth in (feedback, prediction.truth):
        if isinstance(truth, str) or (truth is not None and prediction.takes_sets):
            return truth
    return None


def _stamped(prediction: Prediction, feedback: Truth | None, context: Context) -> Prediction:
    if (truth := _truth(prediction, feedback)) is None:
        return replace(prediction, stamp=None)
    classes, other = context.classes(prediction.model), prediction.other
    earlier = prediction.stamp
    rollout = earlier.rollout if earlier else ""
    # Editors correct only the label that they saw, so other feedback can't compare two models.
    unbiased = prediction.review == AUDIT or (prediction.truth is not None and context.in_sample)
    if other and unbiased:
        rollout = context.rollouts.get(frozenset((prediction.model, other.model)), rollout)
    separator = classes.separator if classes else ""
    unknown_tags: tuple[str, ...] = ()
    if classes and (separator or isinstance(prediction.label, tuple)):
        unknown_tags = tuple(sorted(_nodes(truth, separator) - classes))
    others = context.classes(other.model) if other and rollout else None
    stamp = Stamp(
        at=context.now,
        level=earlier.level if earlier else context.level,
        unknown=classes is not None and truth not in classes,
        rollout=rollout,
        unknown_tags=unknown_tags,
        separator=separator,
        pair_separator=others.separator if others and others.separator else separator,
    )
    return replace(prediction, stamp=stamp)


def _cells(entry: Entry) -> Iterator[tuple[int, Cell]]:
    if entry.unmatched_at is not None:
        yield entry.unmatched_at, Unmatched()
    for prediction in entry.predictions:
        stamp, truth = prediction.stamp, _truth(prediction, entry.feedback)
        if stamp is None or truth is None:
            continue
        yield from ((stamp.at, cell) for cell in _verdict(prediction, truth, stamp))
        fair_truth = truth if prediction.review == AUDIT else _truth(prediction, None)
        if stamp.rollout and prediction.other and fair_truth is not None:
            yield stamp.at, _pair(prediction, prediction.other, fair_truth, stamp)


def _verdict(prediction: Prediction, truth: Truth, stamp: Stamp) -> Iterator[Cell]:
    model, sample = prediction.model, (prediction.review == AUDIT, stamp.level)
    if not isinstance(prediction.label, tuple):
        if not isinstance(truth, str):
            return
        yield Verdict(model, None if stamp.unknown else truth, prediction.label, *sample)
        if not stamp.separator:
            return
    true, given = _nodes(truth, stamp.separator), _nodes(prediction.given, stamp.separator)
    answered = prediction.given is not None
    yield SetVerdict(model, answered and true == given, not answered, *sample)
    for label in true | given:
        name = None if label in stamp.unknown_tags else label
        yield Tag(model, name, label in true, label in given if answered else None, *sample)


def _pair(prediction: Prediction, other: Opinion, truth: Truth, stamp: Stamp) -> Pair:
    rollout, model, separator = stamp.rollout, prediction.model, stamp.pair_separator
    if not (separator or prediction.takes_sets):
        return Pair(rollout, model, prediction.label == truth, other.label == truth)
    theirs = other.label if other.labels is None or other.reason else other.labels
    grades = (grade(truth, given, separator) for given in (prediction.given, theirs))
    return GradedPair(rollout, model, *grades)


def grade(truth: Truth, given: Truth | None, separator: str) -> float:
    """Return one answer's F1. To abstain is wrong, even where no label applies.

    >>> grade(("a", "b"), "a", ""), grade("a/b", "a", "/"), grade((), (), ""), grade((), None, "")
    (0.6667, 0.6667, 1.0, 0.0)
    """
    true, said = _nodes(truth, separator), _nodes(given, separator)
    if not (true or said):
        return float(given is not None)
    return round(scores(right=len(true & said), predicted=len(said), support=len(true)).f1, 4)


def _nodes(labels: Truth | None, separator: str) -> set[str]:
    return set(label_set(with_ancestors(labels or (), separator)))
