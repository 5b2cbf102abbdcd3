"""The label message: what `predict` prints and the worker produces."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any, Literal

import msgspec
import numpy as np

from textcls.documents import Document
from textcls.settings import setting
lazy from textcls.arrays import F32
lazy from textcls.explain import supporting_terms
lazy from textcls.model import Model
lazy from textcls.predictions import Abstention, Predictions

Review = Literal["audit", "uncertain"]


class Opinion(msgspec.Struct, gc=False):
    """What the model that did not serve a document said of it."""

    model: str
    label: str | None
    confidence: float


class Score(msgspec.Struct, gc=False):
    label: str
    confidence: float


class LabelMessage(msgspec.Struct, gc=False, omit_defaults=True):
    id: str | int | None
    label: str | None  # None when the model abstains
    confidence: float
    model: str
    idf_epoch: int
    known: float = 1.0  # share of the document's words that the model knows
    truth: str | None = None
    fields: dict[str, Any] | None = None  # copied from the input
    partition: int | None = None
    offset: int | None = None
    reason: str | None = None
    truncated: bool = False
    review: Review | None = None
    other: Opinion | None = None
    top_labels: list[Score] | None = None
    terms: list[str] | None = None


@dataclass(frozen=True)
class LabelSettings:
    top_labels: int = setting(0, "List this many likeliest labels in each message.", min=0)
    top_terms: int = setting(0, "List this many terms that support the label.", min=0)

    @property
    def needs_terms(self) -> bool:
        return self.top_terms > 0


encode_label = msgspec.json.Encoder().encode


def label_messages(
    model: Model,
    documents: Sequence[Document],
    predictions: Predictions,
    settings: LabelSettings,
    *,
    epoch: int = 0,
    idf: F32 | None = None,
    source: tuple[Sequence[int], Sequence[int]] | tuple[()] = (),
) -> list[LabelMessage]:
    """Return a message for each document. `source` is their partitions and their offsets.

    With `settings.needs_terms`, the predictions must have kept their terms.
    """
    names = model.labels
    messages = list(
        map(
            LabelMessage,
            [document.id for document in documents],
            np.array(names, object).take(predictions.best).tolist(),
            _rounded(predictions.confidence),
            repeat(model.version),
            repeat(epoch),
            _rounded(predictions.known, 2),
            [document.label for document in documents],
            [document.copied for document in documents],
            *source,
            strict=False,
        )
    )
    for row in np.flatnonzero(predictions.abstention).tolist():
        messages[row].label = None
        messages[row].reason = Abstention(predictions.abstention[row]).name.lower()
    for row in np.flatnonzero(predictions.truncated).tolist():
        messages[row].truncated = True
    if settings.top_labels:
        _add_top_labels(messages, names, predictions.probabilities, settings.top_labels)
    if settings.needs_terms:
        weights = model.idf if idf is None else idf
        found = supporting_terms(model, predictions, weights, settings.top_terms)
        for message, terms in zip(messages, found, strict=True):
            message.terms = terms
    return messages


def _add_top_labels(
    messages: list[LabelMessage], names: Sequence[str], probabilities: F32, count: int
) -> None:
    ranks = np.argsort(-probabilities, axis=1, kind="stable")[:, :count]
    scores = _rounded(np.take_along_axis(probabilities, ranks, axis=1))
    for message, columns, row in zip(messages, ranks.tolist(), scores, strict=True):
        message.top_labels = list(map(Score, map(names.__getitem__, columns), row, strict=True))


def _rounded(values: F32, digits: int = 4) -> Any:
    return values.astype(np.float64).round(digits).tolist()
