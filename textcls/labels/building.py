"""From a model's predictions to label messages."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, repeat
from typing import Any

import numpy as np

from textcls.documents import Document
from textcls.inputs.label_sets import known_labels
from textcls.labels.message import LabelMessage, Score
from textcls.terminal.settings import setting
lazy from textcls.explain.term_effects import supporting_terms
lazy from textcls.kernels.arrays import F32
lazy from textcls.model.fitted import Model
lazy from textcls.model.predictions import Abstention, Predictions


@dataclass(frozen=True)
class LabelSettings:
    top_labels: int = setting(0, "List this many likeliest labels in each message.", min=0)
    top_terms: int = setting(0, "List this many terms that support the label.", min=0)

    @property
    def needs_terms(self) -> bool:
        return self.top_terms > 0


def label_messages(
    model: Model,
    documents: Sequence[Document],
    predictions: Predictions,
    settings: LabelSettings,
    *,
    epoch: int = 0,
    idf: F32 | None = None,
    source: Sequence[Sequence[Any]] = (),
) -> list[LabelMessage]:
    """Return a message for each document. `source` has columns for the fields from `partition` on.

    With `settings.needs_terms`, the predictions must have kept their terms.
    """
    names = model.labels
    messages = list(
        map(
            LabelMessage,
            [document.id for document in documents],
            np.array(names, object).take(predictions.best).tolist(),
            repeat(model.version),
            _rounded(predictions.confidence),
            _rounded(predictions.known, 2),
            [d.label if isinstance(d.label, str) else None for d in documents],
            repeat(None),  # review
            repeat(None),  # other
            repeat(epoch),
            repeat(None),  # labels
            model.rules_fired(predictions),
            [document.copied for document in documents],
            *source,
            strict=False,
        )
    )
    if predictions.given is not None:
        _add_labels(messages, model, documents, predictions)
    for row in np.flatnonzero(predictions.abstention).tolist():
        messages[row].label = None
        messages[row].reason = Abstention(predictions.abstention[row]).name.lower()
    for row in np.flatnonzero(predictions.truncated).tolist():
        messages[row].truncated = True
    if settings.top_labels:
        likelihoods = model.policy.hierarchy.likelihoods(predictions.probabilities)
        _add_top_labels(messages, names, likelihoods, settings.top_labels)
    if settings.needs_terms:
        weights = model.idf if idf is None else idf
        found = supporting_terms(model, predictions, weights, settings.top_terms)
        for message, terms in zip(messages, found, strict=True):
            message.terms = terms
    return messages


def _add_labels(
    messages: list[LabelMessage],
    model: Model,
    documents: Sequence[Document],
    predictions: Predictions,
) -> None:
    assert predictions.given is not None
    rows, labels = np.divmod(np.flatnonzero(predictions.given), len(model.labels))
    confidences = model.policy.hierarchy.likelihoods(predictions.probabilities)[rows, labels]
    order = np.lexsort((-confidences, rows))
    order = order[predictions.abstention[rows[order]] == 0]
    rows, labels = rows[order], labels[order]
    names = np.array(model.labels, object).take(labels).tolist()
    scores = list(map(Score, names, _rounded(confidences[order]), strict=True))
    if model.rules and predictions.ruled is not None:
        keywords = predictions.ruled[rows, labels]
        for at in np.flatnonzero(keywords).tolist():
            scores[at].rule = model.rules.keyword(keywords[at])
    known = frozenset(model.labels)
    bounds = np.searchsorted(rows, np.arange(len(messages) + 1)).tolist()
    for message, document, (start, end) in zip(messages, documents, pairwise(bounds), strict=True):
        message.labels = scores[start:end]
        message.label = names[start] if end > start else None
        if document.label is not None:
            message.truth = known_labels(document.label, known)


def _add_top_labels(
    messages: list[LabelMessage], names: Sequence[str], probabilities: F32, count: int
) -> None:
    ranks = np.argsort(-probabilities, axis=1, kind="stable")[:, :count]
    scores = _rounded(np.take_along_axis(probabilities, ranks, axis=1))
    for message, columns, row in zip(messages, ranks.tolist(), scores, strict=True):
        message.top_labels = list(map(Score, map(names.__getitem__, columns), row, strict=True))


def _rounded(values: F32, digits: int = 4) -> Any:
    return values.astype(np.float64).round(digits).tolist()
