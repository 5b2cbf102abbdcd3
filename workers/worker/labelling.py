"""From consumed records to the records that come of them. No I/O."""

import logging
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from textcls.documents import Document
from textcls.features.rows import TermRows
from textcls.inputs.records import unread_warning
from textcls.labels.message import encode_label
from workers.messages.dead_letters import Reason, dead_letter
from workers.messages.documents import DocumentReader
from workers.messages.records import Batch, Headers, Record, record_size
from workers.scoring.answers import Scorer
from workers.scoring.settings import LabellingSettings
from workers.store.reloader import Serving
from workers.worker.delivery import OutputLimits

_WARNING_SECONDS = 60

log = logging.getLogger(__name__)


@dataclass
class Output:
    """Each record, or each of its rows, gives one label or one dead letter, or is skipped."""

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
        self._reader = DocumentReader(settings.documents)
        self._scorer = Scorer(settings)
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
        documents, batch = self._read(batch, output, limits)
        if not documents:
            return output
        ids = [str(document.id).encode() for document in documents]
        source = [batch.partitions, batch.offsets, *filter(None, [batch.row_numbers()])]
        answers = self._scorer.answer(documents, ids, tasks, source, keep_terms=keep_terms)
        output.scored, output.terms = batch, answers.terms
        output.keys = _keys(batch, ids)
        output.labels = list(map(encode_label, answers.messages))
        output.headers = batch.headers
        oversize = _reject_oversize(output, limits)
        for name, review in answers.reviews(limits.review, oversize):
            output.reviews.append(review)
            output.counts[name] += 1
        output.counts.update(answers.outcomes(oversize))
        return output

    def _read(
        self, batch: Batch, output: Output, limits: OutputLimits
    ) -> tuple[list[Document], Batch]:
        """Return the documents, and the record of each."""
        documents, sources, rejects, skipped = self._reader.read(batch)
        for record, error in rejects:
            _reject(output, record, 0, "invalid", error, limits)
        for reason in skipped:
            output.counts.update(("skipped", f"skipped:{reason}"))
        if sources is not batch:  # the quick path takes no doubtful message
            self._warn_of_unread(documents, output)
        return documents, sources

    def _warn_of_unread(self, documents: list[Document], output: Output) -> None:
        for name, count in Counter(d.unread for d in documents if d.unread).items():
            output.counts["ambiguous"] += count
            if time.monotonic() > self._quiet_until:
                self._quiet_until = time.monotonic() + _WARNING_SECONDS
                fix = "set --rows-field" if ".1." in name else "choose with --text-field"
                log.warning(unread_warning(name, fix))


def _keys(batch: Batch, ids: list[bytes]) -> list[bytes]:
    """The rows of a list can't share their message's key: compaction would keep only one."""
    keys = [own if key is None else key for key, own in zip(batch.keys, ids, strict=True)]
    for index, row in enumerate(batch.rows):
        if row and row.alone:
            keys[index] = ids[index]
    return keys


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
