"""How records become documents with ids, for every reader of the documents topic."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import msgspec

from textcls.documents import Document
from textcls.errors import InputError
from textcls.inputs.envelopes import Contents, EnvelopeDecoder, Outcome, Skip
from textcls.inputs.messages import Fields, check_size
from textcls.terminal.settings import setting
from workers.messages.dead_letters import ONLY_ROW
from workers.messages.records import Batch, Headers, Row, record_size
from workers.messages.schemas import SchemaSettings, frame_of
lazy from workers.messages.schemas.reader import FrameReader


@dataclass(frozen=True)
class DocumentSettings:
    fields: Fields = field(default_factory=Fields)
    key_as_id: bool = setting(False, "Take the record's key as the id of a document without one.")
    rows_field: str | None = setting(
        None, "The message field with the document, or a list: data for Canal, after for Debezium."
    )
    schemas: SchemaSettings = field(default_factory=SchemaSettings)


class Reading(NamedTuple):
    documents: list[Document]
    sources: Batch  # each document's record
    rejects: Sequence[tuple[Batch, str]] = ()  # a record or one of its rows, and what is wrong
    skipped: Sequence[Skip] = ()


class DocumentReader:
    """Only an InputError is a document's fault. With `keep_pages`, `page` gives their HTML."""

    def __init__(self, settings: DocumentSettings, *, keep_pages: bool = False) -> None:
        self._settings, fields = settings, settings.fields
        if keep_pages and not fields.plain_text:
            fields = replace(fields, copy_fields=fields.html_field)
        self._decoder = EnvelopeDecoder(fields, settings.rows_field)
        has_registry = settings.schemas.schema_registry_url
        self._frames = FrameReader(settings.schemas) if has_registry else None

    def prepare(self, batch: Batch) -> None:
        """Raise now any SchemaOutageError that reading the batch would."""
        if self._frames:
            self._frames.prepare(batch)

    def read(self, batch: Batch) -> Reading:
        self.prepare(batch)
        usual = self._decoder.decode_usual(batch.values)
        reading = Reading(usual, batch) if usual else self._read_each(batch)
        for index in [i for i, document in enumerate(reading.documents) if document.id is None]:
            reading.documents[index].id = self._default_id(reading.sources, index)
        return reading

    def page(self, document: Document) -> str:
        copied = document.copied if document.blocks else None
        return str((copied or {}).get(self._settings.fields.html_field, ""))

    def _read_each(self, batch: Batch) -> Reading:
        documents: list[Document] = []
        indexes: list[int] = []
        rows: list[Row | None] = []
        rejects: list[tuple[Batch, str]] = []
        skipped: list[Skip] = []
        for index in range(len(batch)):
            for row, outcome in self._outcomes(batch, index):
                if isinstance(outcome, Document):
                    documents.append(outcome)
                    indexes.append(index)
                    rows.append(row)
                elif isinstance(outcome, InputError):
                    rejects.append((replace(batch.take([index]), rows=[row]), str(outcome)))
                else:
                    skipped.append(outcome)
        sources = replace(batch.take(indexes), rows=rows if any(rows) else ())
        return Reading(documents, sources, rejects, skipped)

    def _outcomes(self, batch: Batch, index: int) -> Sequence[tuple[Row | None, Outcome]]:
        value, headers = batch.values[index], batch.headers[index]
        if value is None:
            return [(None, "null")]
        if usual := self._decoder.decode_usual([value]):
            return [(None, usual[0])]
        try:
            check_size(value)
            message, write = self._parse(batch.topics[index], value, headers)
            contents = self._decoder.open(message, record_size(None, b"", headers))
        except InputError as error:
            return [(None, error)]
        if not contents.numbered:
            return [(None, contents.outcomes[0])]
        alone = partial(_write_alone, contents, write) if contents.alone else None
        found = [(Row(number, alone), each) for number, each in enumerate(contents.outcomes)]
        return _only_replayed(found, headers)

    def _parse(
        self, topic: str, value: bytes, headers: Headers
    ) -> tuple[Any, Callable[[Any], bytes]]:
        """Return the message, and what writes one like it."""
        frame = frame_of(value, headers)
        if frame and self._frames:
            return self._frames.read(topic, value, frame)
        if frame and not value.startswith(b"{"):
            raise InputError(
                "the message is framed for a Schema Registry: set --schema-registry-url"
            )
        return self._decoder.parse(value), msgspec.json.encode

    def _default_id(self, sources: Batch, index: int) -> str:
        row = sources.row(index)
        if self._settings.key_as_id and (key := sources.keys[index]):
            name = key.decode(errors="backslashreplace")
            return f"{name}-{row.number}" if row and row.alone else name
        place = f"{sources.topics[index]}-{sources.partitions[index]}-{sources.offsets[index]}"
        return f"{place}-{row.number}" if row else place


def _write_alone(contents: Contents, write: Callable[[Any], bytes], number: int) -> bytes | None:
    try:
        message = contents.alone(number) if contents.alone else None
        return None if message is None else write(message)
    except InputError, RecursionError:
        return None


def _only_replayed[T](rows: list[T], headers: Headers) -> list[T]:
    wanted = dict(headers or ()).get(ONLY_ROW) or b""
    is_a_row = wanted.isdigit() and len(wanted) < 10 and int(wanted) < len(rows)
    return [rows[int(wanted)]] if is_a_row else rows
