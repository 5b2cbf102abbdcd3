"""From consumed records to the records that come of them. No I/O, but for schemas."""

import logging
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count, repeat

from textcls.documents import Document
from textcls.errors import ConfigError
from textcls.features.rows import TermRows
from textcls.inputs.records import unread_warning
from textcls.labels.message import LabelMessage, encode_label
from textcls.model.fitted import Model
from workers.messages.dead_letters import Reason, dead_letter
from workers.messages.documents import DocumentReader
from workers.messages.feedback import id_in_topic
from workers.messages.records import Batch, Headers, Record, record_size
from workers.messages.schemas import without_schema_id
from workers.messages.tasks import MAIN
from workers.runtime.settings import Names
from workers.scoring.answers import Scorer
from workers.scoring.settings import LabellingSettings
from workers.store.reloader import Serving
from workers.worker.delivery import OutputLimits
from workers.worker.routing import Router, routed
lazy from workers.messages.schemas.labels import AvroLabels

_WARNING_SECONDS = 60

type _Copy = tuple[int, str, Record | None]  # a row, a topic, and the record if it can be made

log = logging.getLogger(__name__)


@dataclass
class Output:
    """Each record, or each of its rows, gives one label or one dead letter, or is skipped."""

    keys: list[bytes] = field(default_factory=list)
    labels: list[bytes] = field(default_factory=list)
    headers: Sequence[Headers] = ()
    reviews: list[Record] = field(default_factory=list)
    dead_letters: list[Record] = field(default_factory=list)
    copies: dict[str, list[Record]] = field(default_factory=dict)  # routed or as Avro, by topic
    counts: Counter[str] = field(default_factory=Counter)  # of outcomes, reasons and reviews
    scored: Batch = field(default_factory=Batch)
    # Each task's active model's, a row for each scored record.
    terms: dict[str, TermRows] = field(default_factory=dict)


class Labeller:
    def __init__(self, settings: LabellingSettings, names: Names | None = None) -> None:
        self._names = names = names or Names()
        self._outputs, self._names_topics = names.outputs, names.has_several_sources
        self._router = Router(names.topic_by_class) if names.routes else None
        schemas = settings.documents.schemas
        self._has_registry, self._avro = bool(schemas.schema_registry_url), None
        if names.avro_labels_topic:
            if not self._has_registry:
                raise ConfigError("--avro-labels-topic needs --schema-registry-url")
            self._avro = AvroLabels(schemas, names.avro_labels_topic)
        self._reader = DocumentReader(settings.documents)
        self._scorer = Scorer(settings)
        self._quiet_until = 0.0

    def prepare(self, batch: Batch) -> None:
        """Raise any SchemaOutageError now, so that a retry repeats no write."""
        self._reader.prepare(batch)
        if self._avro:
            self._avro.register()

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
        if self._names_topics:
            ids = [
                id_in_topic(d.id, t).encode() for d, t in zip(documents, batch.topics, strict=True)
            ]
        source = [batch.partitions, batch.offsets, *filter(None, [batch.row_numbers()])]
        answers = self._scorer.answer(documents, ids, tasks, source, keep_terms=keep_terms)
        for messages in answers.by_task.values() if self._names_topics else ():
            for message, topic in zip(messages, batch.topics, strict=True):
                message.topic = topic
        output.scored, output.terms = batch, answers.terms
        output.keys = _keys(batch, ids)
        output.labels = list(map(encode_label, answers.messages))
        output.headers = batch.headers
        if self._has_registry:
            output.headers = list(map(without_schema_id, batch.headers))
        copies = list(self._copies(output, answers.messages, tasks[MAIN].active.model))
        oversize = self._reject_oversize(output, copies, limits)
        for row, topic, record in copies:
            if record and row not in oversize:
                output.copies.setdefault(topic, []).append(record)
        for name, review in answers.reviews(limits.review, oversize):
            output.reviews.append(review)
            output.counts[name] += 1
        output.counts.update(answers.outcomes(oversize))
        return output

    def _copies(
        self, output: Output, messages: list[LabelMessage], model: Model
    ) -> Iterator[_Copy]:
        if self._avro:
            records = map(
                Record, output.keys, self._avro.encode(output.labels), output.headers, strict=True
            )
            yield from zip(count(), repeat(self._names.avro_labels_topic or ""), records)
        if self._router:
            self._router.check(model)
            for row, message in enumerate(messages):
                for topic, label in self._router.topics(message, model.hierarchy).items():
                    yield row, topic, routed(output.scored, row, label, output.labels[row])

    def _reject_oversize(
        self, output: Output, copies: list[_Copy], limits: OutputLimits
    ) -> set[int]:
        """Make a dead letter of each document that a topic would refuse, and return their rows."""
        keys, labels, headers = output.keys, output.labels, output.headers
        errors: dict[int, str] = {}
        for row, topic, record in copies:
            limit = limits[self._outputs.index(topic)]
            if record is None or record_size(*record) > limit:
                errors[row] = f"its copy would not fit in {topic}, which takes {limit:,} bytes"
        largest = record_size(max(keys, key=len), max(labels, key=len))
        if largest > limits.labels or any(headers):
            for row, size in enumerate(map(record_size, keys, labels, headers, strict=True)):
                if size > limits.labels:
                    errors[row] = (
                        f"its label has {size:,} bytes; the labels topic takes {limits.labels:,}"
                    )
        for row in sorted(errors):
            _reject(output, output.scored, row, "label_too_large", errors[row], limits)
        if errors:
            kept = [row for row in range(len(labels)) if row not in errors]
            output.keys, output.labels = [keys[row] for row in kept], [labels[row] for row in kept]
            output.headers = [headers[row] for row in kept]
        return set(errors)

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
        for name, found in Counter(d.unread for d in documents if d.unread).items():
            output.counts["ambiguous"] += found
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


def _reject(
    output: Output, batch: Batch, row: int, reason: Reason, error: str, limits: OutputLimits
) -> None:
    output.dead_letters.append(dead_letter(batch, row, reason, error, limits.dead_letters))
    output.counts.update(("dead_letter", reason))
