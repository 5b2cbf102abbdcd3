"""From consumed records to the records that come of them. No I/O."""

import logging
import time
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from textcls.documents import Document
from textcls.errors import InputError
from textcls.features.rows import TermRows
from textcls.inputs.messages import DocumentDecoder
from textcls.inputs.records import unread_warning
from textcls.kernels.arrays import Bool
from textcls.labels.building import label_messages
from textcls.labels.message import Answer, LabelMessage, Opinion, encode_label
from textcls.model.fitted import classify_together
from textcls.model.predictions import Abstention, Predictions
from workers.messages.dead_letters import Reason, dead_letter
from workers.messages.documents import default_id
from workers.messages.records import Batch, Headers, Record, record_size
from workers.messages.review import review_message
from workers.messages.tasks import MAIN
from workers.store.reloader import Served, Serving
from workers.worker.delivery import OutputLimits
from workers.worker.review import LeastConfident
from workers.worker.sampling import fractions, id_hashes
from workers.worker.settings import LabellingSettings

_WARNING_SECONDS = 60

log = logging.getLogger(__name__)


Scores = tuple[list[LabelMessage], Predictions]


def count_name(task: str, what: str) -> str:
    """Name a task's abstentions or reviews in `Output.counts`."""
    return what if task == MAIN else f"{task}/{what}"


@dataclass
class Output:
    """Each record gives one label or one dead letter, unless its value is null."""

    keys: list[bytes] = field(default_factory=list)
    labels: list[bytes] = field(default_factory=list)
    headers: Sequence[Headers] = ()
    reviews: list[Record] = field(default_factory=list)
    dead_letters: list[Record] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)  # of outcomes, reasons and reviews
    scored: Batch = field(default_factory=Batch)
    # Each task's active model's, a row for each scored record.
    terms: dict[str, TermRows] = field(default_factory=dict)


class Labeller:
    def __init__(self, settings: LabellingSettings) -> None:
        self._settings = settings
        self._decoder = DocumentDecoder(settings.documents.fields)
        self._least_confident: defaultdict[str, LeastConfident] = defaultdict(
            lambda: LeastConfident(settings.review.uncertain_rate)
        )
        self._quiet_until = 0.0

    def label(
        self,
        batch: Batch,
        tasks: Mapping[str, Serving],
        limits: OutputLimits,
        *,
        keep_terms: bool = False,
    ) -> Output:
        """`tasks` has the main task, whose answer leads each message, and any others."""
        output = Output()
        documents, batch = self._decode(batch, output, limits)
        if not documents:
            return output
        ids = self._identify(documents, batch)
        hashes = id_hashes(ids)
        audited = fractions(hashes, "audit") < self._settings.review.audit_rate
        answers: dict[str, list[LabelMessage]] = {}
        reviewed: dict[str, set[int]] = {}
        scores = self._score([s.active for s in tasks.values()], documents, batch, keep_terms)
        for (task, serving), (messages, predictions) in zip(tasks.items(), scores, strict=True):
            if keep_terms and predictions.terms is not None:
                output.terms[task] = predictions.terms
            if candidate := serving.candidate:
                chosen = fractions(hashes, candidate.model.version) < serving.percent / 100
                # Verdicts on the audit sample decide a rollout, so both models score all of it.
                if rows := np.flatnonzero(chosen | audited).tolist():
                    share = [documents[row] for row in rows]
                    ((theirs, _),) = self._score([candidate], share, batch.take(rows))
                    _pair(messages, rows, theirs, chosen & (serving.mode == "canary"))
            answers[task] = messages
            reviewed[task] = self._mark_reviews(task, messages, predictions, audited)

        output.scored = batch
        output.keys = [
            own if key is None else key for key, own in zip(batch.keys, ids, strict=True)
        ]
        output.labels = list(map(encode_label, _combine(answers)))
        output.headers = batch.headers
        oversize = _reject_oversize(output, limits)
        for task, messages in answers.items():
            for row in sorted(reviewed[task] - oversize):
                item = review_message(documents[row], messages[row], task)
                if record_size(*(review := Record(ids[row], encode_label(item)))) <= limits.review:
                    output.reviews.append(review)
                    output.counts[count_name(task, str(item.review))] += 1
            reasons = Counter(filter(None, [message.reason for message in messages]))
            reasons.subtract(filter(None, [messages[row].reason for row in oversize]))
            output.counts.update({count_name(task, why): n for why, n in reasons.items()})
            if task == MAIN:
                abstained = reasons.total()
                output.counts.update(labelled=len(output.labels) - abstained, abstained=abstained)
        return output

    def _decode(
        self, batch: Batch, output: Output, limits: OutputLimits
    ) -> tuple[list[Document], Batch]:
        """Return the documents and their records. Only an InputError is the document's fault."""
        if usual := self._decoder.decode_usual(batch.values):
            return usual, batch
        decode = self._decoder.decode
        documents: list[Document] = []
        left_out: set[int] = set()
        for value in batch.values:
            if value is None:
                left_out.add(len(documents) + len(left_out))
                output.counts["skipped"] += 1
                continue
            try:
                documents.append(decode(value))
            except InputError as error:
                row = len(documents) + len(left_out)
                left_out.add(row)
                _reject(output, batch, row, "invalid", str(error), limits)
        for name, count in Counter(d.unread for d in documents if d.unread).items():
            output.counts["ambiguous"] += count
            if time.monotonic() > self._quiet_until:
                self._quiet_until = time.monotonic() + _WARNING_SECONDS
                log.warning(unread_warning(name, "choose with --text-field"))
        if left_out:
            batch = batch.take([row for row in range(len(batch)) if row not in left_out])
        return documents, batch

    def _identify(self, documents: list[Document], batch: Batch) -> list[bytes]:
        """Give an id to each document that lacks one, and return all ids as bytes."""
        ids = [document.id for document in documents]
        if None in ids:
            key_as_id = self._settings.documents.key_as_id
            for row, document in enumerate(documents):
                if document.id is None:
                    ids[row] = document.id = default_id(batch, row, key_as_id)
        return [str(id_).encode() for id_ in ids]

    def _score(
        self,
        models: list[Served],
        documents: list[Document],
        batch: Batch,
        keep_terms: bool = False,
    ) -> list[Scores]:
        settings, source = self._settings.labels, (batch.partitions, batch.offsets)
        scorers = [(served.model, served.idf) for served in models]
        found = classify_together(scorers, documents, keep_terms=keep_terms or settings.needs_terms)
        scores = []
        for served, predictions in zip(models, found, strict=True):
            model, epoch, idf = served.model, served.epoch, served.idf
            messages = label_messages(
                model, documents, predictions, settings, epoch=epoch, idf=idf, source=source
            )
            scores.append((messages, predictions))
        return scores

    def _mark_reviews(
        self, task: str, messages: list[LabelMessage], predictions: Predictions, audited: Bool
    ) -> set[int]:
        eligible = ~audited & (predictions.abstention != Abstention.EMPTY)
        unfamiliar = predictions.abstention == Abstention.UNFAMILIAR
        uncertain = self._least_confident[task].pick(predictions.confidence, eligible, unfamiliar)
        audit = np.flatnonzero(audited).tolist()
        for row in uncertain:
            messages[row].review = "uncertain"
        for row in audit:
            messages[row].review = "audit"
        return {*uncertain, *audit}


def _combine(answers: Mapping[str, list[LabelMessage]]) -> list[LabelMessage]:
    """Return the main task's messages, with the other tasks' answers in them."""
    if others := [task for task in answers if task != MAIN]:
        columns = [map(Answer.of, answers[task]) for task in others]
        for message, *row in zip(answers[MAIN], *columns, strict=True):
            message.tasks = dict(zip(others, row, strict=True))
    return answers[MAIN]


def _pair(
    messages: list[LabelMessage], rows: list[int], candidates: list[LabelMessage], serves: Bool
) -> None:
    """Add the other model's opinion to each row, and put the candidate first where it serves."""
    for row, candidate, swap in zip(rows, candidates, serves[rows].tolist(), strict=True):
        first, other = (candidate, messages[row]) if swap else (messages[row], candidate)
        first.other = Opinion(other.model, other.label, other.confidence)
        messages[row] = first


def _reject_oversize(output: Output, limits: OutputLimits) -> set[int]:
    """Turn labels that their topic would refuse into dead letters, and return their rows."""
    keys, labels, headers = output.keys, output.labels, output.headers
    largest = record_size(max(keys, key=len), max(labels, key=len))
    if largest <= limits.labels and not any(headers):
        return set()
    sizes = list(map(record_size, keys, labels, headers, strict=True))
    oversize = {row for row, size in enumerate(sizes) if size > limits.labels}
    for row in sorted(oversize):
        error = f"its label has {sizes[row]:,} bytes; the labels topic takes {limits.labels:,}"
        _reject(output, output.scored, row, "label_too_large", error, limits)
    if oversize:
        kept = [row for row in range(len(labels)) if row not in oversize]
        output.keys, output.labels = [keys[row] for row in kept], [labels[row] for row in kept]
        output.headers = [headers[row] for row in kept]
    return oversize


def _reject(
    output: Output, batch: Batch, row: int, reason: Reason, error: str, limits: OutputLimits
) -> None:
    output.dead_letters.append(dead_letter(batch, row, reason, error, limits.dead_letters))
    output.counts.update(("dead_letter", reason))
