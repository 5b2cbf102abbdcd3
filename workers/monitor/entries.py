"""The rules of the join: what is known of one id, how news changes it, and what it counts for.

An entry's counts are a function of the entry alone. A change is counted as the new entry's counts
less the old one's, which is why a repeat adds nothing and a correction takes the old verdict back.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum

import msgspec
from msgspec.structs import replace

from textcls.labels.message import Opinion
from workers.messages.feedback import Feedback
from workers.store.windows import Cell, Change, Pair, Unmatched, Verdict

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


class Prediction(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True):
    model: str
    label: str | None
    review: str | None = None
    truth: str | None = None
    stamp: Stamp | None = None
    other: Opinion | None = None  # without its confidence


class Entry(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True):
    predictions: tuple[Prediction, ...] = ()  # one a model
    feedback: str | None = None
    feedback_timestamp: int = 0
    unmatched_at: int | None = None


@dataclass(frozen=True, slots=True)
class Context:
    now: int
    level: int  # a new verdict stands for 2**level documents
    in_sample: bool  # the id would be kept even if it were no review item
    classes: Callable[[str], Collection[str] | None]  # of a model; None if it isn't registered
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
    echo = feedback.echo
    if echo and all(p.model != echo.model for p in entry.predictions):
        classes = context.classes(echo.model)
        if classes is None or echo.label is None or echo.label in classes:
            entry = with_label(entry, Prediction(echo.model, echo.label), context)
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


def _stamped(prediction: Prediction, feedback: str | None, context: Context) -> Prediction:
    truth = prediction.truth if feedback is None else feedback
    if truth is None:
        return replace(prediction, stamp=None)
    classes = context.classes(prediction.model)
    earlier = prediction.stamp
    rollout = earlier.rollout if earlier else ""
    # Editors correct only the label that they saw, so other feedback can't compare two models.
    unbiased = prediction.review == AUDIT or (prediction.truth is not None and context.in_sample)
    if prediction.other and unbiased:
        rollout = context.rollouts.get(
            frozenset((prediction.model, prediction.other.model)), rollout
        )
    stamp = Stamp(
        at=context.now,
        level=earlier.level if earlier else context.level,
        unknown=classes is not None and truth not in classes,
        rollout=rollout,
    )
    return replace(prediction, stamp=stamp)


def _cells(entry: Entry) -> Iterator[tuple[int, Cell]]:
    if entry.unmatched_at is not None:
        yield entry.unmatched_at, Unmatched()
    for prediction in entry.predictions:
        stamp = prediction.stamp
        if stamp is None:
            continue
        audit = prediction.review == AUDIT
        truth = prediction.truth if entry.feedback is None else entry.feedback
        counted = None if stamp.unknown else truth
        yield stamp.at, Verdict(prediction.model, counted, prediction.label, audit, stamp.level)
        fair_truth = truth if audit else prediction.truth
        if stamp.rollout and prediction.other and fair_truth is not None:
            right = prediction.label == fair_truth, prediction.other.label == fair_truth
            yield stamp.at, Pair(stamp.rollout, prediction.model, *right)
