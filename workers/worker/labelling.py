"""From consumed records to the records that come of them. No I/O."""

import logging
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from textcls.documents import Document
from textcls.errors import InputError
from textcls.features.rows import TermRows
from textcls.inputs.messages import DocumentDecoder
from textcls.inputs.records import unread_warning
from textcls.kernels.arrays import Bool
from textcls.labels.building import label_messages
from textcls.labels.message import LabelMessage, Opinion, encode_label
from textcls.model.predictions import Abstention, Predictions
from workers.messages.dead_letters import Reason, dead_letter
from workers.messages.documents import default_id
from workers.messages.records import Batch, Headers, Record, record_size
from workers.messages.review import review_message
from workers.store.reloader import Served, Serving
from workers.worker.delivery import OutputLimits
from workers.worker.review import LeastConfident
from workers.worker.sampling import fractions, id_hashes
from workers.worker.settings import LabellingSettings

_WARNING_SECONDS = 60

log = logging.getLogger(__name__)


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
    terms: TermRows | None = None  # the active model's, a row for each scored record


class Labeller:
    def __init__(self, settings: LabellingSettings) -> None:
        self._settings = settings
        self._decoder = DocumentDecoder(settings.documents.fields)
        self._least_confident = LeastConfident(settings.review.uncertain_rate)
        self._quiet_until = 0.0

    def label(
        self, batch: Batch, serving: Serving, limits: OutputLimits, *, keep_terms: bool = False
    ) -> Output:
        output = Output()
        documents, batch = self._decode(batch, output, limits)
        if not documents:
            return output
        ids = self._identify(documents, batch)
        hashes = id_hashes(ids)
        audited = fractions(hashes, "audit") < self._settings.review.audit_rate
        messages, predictions = self._score(serving.active, documents, batch, keep_terms)
        if candidate := serving.candidate:
            chosen = fractions(hashes, candidate.model.version) < serving.percent / 100
            # Verdicts on the audit sample decide a rollout, so both models score all of it.
            rows = np.flatnonzero(chosen | audited).tolist()
            if rows:
                theirs, _ = self._score(candidate, [documents[r] for r in rows], batch.take(rows))
                _pair(messages, rows, theirs, chosen & (serving.mode == "canary"))
        reviewed = self._mark_reviews(messages, predictions, audited)

        output.scored, output.terms = batch, predictions.terms if keep_terms else None
        output.keys = [
            own if key is None else key for key, own in zip(batch.keys, ids, strict=True)
        ]
        output.labels = list(map(encode_label, messages))
        output.headers = batch.headers
        oversize = _reject_oversize(output, limits)
        for row in sorted(reviewed - oversize):
            review = Record(ids[row], encode_label(review_message(documents[row], messages[row])))
            if record_size(*review) <= limits.review:
                output.reviews.append(review)
                output.counts[str(messages[row].review)] += 1
        reasons = Counter(filter(None, [message.reason for message in messages]))
        reasons.subtract(filter(None, [messages[row].reason for row in oversize]))
        abstained = reasons.total()
        output.counts.update(reasons, labelled=len(output.labels) - abstained, abstained=abstained)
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
        self, served: Served, documents: list[Document], batch: Batch, keep_terms: bool = False
    ) -> tuple[list[LabelMessage], Predictions]:
        model, settings = served.model, self._settings.labels
        keep_terms |= settings.needs_terms
        predictions = model.classify(documents, idf=served.idf, keep_terms=keep_terms)
        messages = label_messages(
            model,
            documents,
            predictions,
            settings,
            epoch=served.epoch,
            idf=served.idf,
            source=(batch.partitions, batch.offsets),
        )
        return messages, predictions

    def _mark_reviews(
        self, messages: list[LabelMessage], predictions: Predictions, audited: Bool
    ) -> set[int]:
        eligible = ~audited & (predictions.abstention != Abstention.EMPTY)
        unfamiliar = predictions.abstention == Abstention.UNFAMILIAR
        uncertain = self._least_confident.pick(predictions.confidence, eligible, unfamiliar)
        audit = np.flatnonzero(audited).tolist()
        for row in uncertain:
            messages[row].review = "uncertain"
        for row in audit:
            messages[row].review = "audit"
        return {*uncertain, *audit}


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
