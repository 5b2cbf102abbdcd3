"""Framed messages to records, through confluent-kafka's deserialisers."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple
from uuid import UUID

import msgspec
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient, SchemaRegistryError
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext
from httpx2 import HTTPError

from textcls.errors import InputError
from textcls.inputs.messages import parse_json
from workers.messages.records import Batch, Headers
from workers.messages.schemas import ID_HEADER, SchemaOutageError, SchemaSettings, frame_of
from workers.messages.schemas.client import BY_TOPIC, asking, connect
lazy from workers.messages.schemas.protobuf import ProtobufFormat

# How long a schema that is unknown or unusable is not asked for again.
_FAILURE_SECONDS = 5.0
_MOST_SCHEMAS = 5000

type Write = Callable[[Any], bytes]
# Reads a value. Also returns what writes a record in that schema, framed as the value was.
type Format = Callable[[bytes, SerializationContext], tuple[Any, Write]]


class _Name(NamedTuple):
    subject: str
    id: int | str

    def __str__(self) -> str:
        return f"schema {self.id}"


class FrameReader:
    """Raises InputError for a message's fault, and SchemaOutageError for the registry's."""

    def __init__(self, settings: SchemaSettings) -> None:
        self._settings = settings
        self._connect()
        self._formats: dict[_Name, Format] = {}
        self._failures: dict[_Name, str] = {}
        self._failures_end = 0.0

    def prepare(self, batch: Batch) -> None:
        """Fetch a batch's schemas, so that an outage shows before anything is written."""
        if time.monotonic() > self._failures_end:
            self._failures, self._failures_end = {}, time.monotonic() + _FAILURE_SECONDS
        for topic, value, headers in zip(batch.topics, batch.values, batch.headers, strict=True):
            if value is not None and (frame := frame_of(value, headers)):
                with suppress(InputError):
                    self._format(_name(topic, frame))

    def read(self, topic: str, value: bytes, frame: bytes) -> tuple[Any, Write]:
        name = _name(topic, frame)
        read = self._format(name)
        headers: Headers = None if frame is value else [(ID_HEADER, frame)]
        context = SerializationContext(topic, MessageField.VALUE, headers)  # type: ignore[arg-type]
        record, write = _blaming(f"the message doesn't fit {name}", read, value, context)
        return record, partial(_blaming, f"the row doesn't fit {name}", write)

    def _connect(self) -> None:
        # A client's cache ignores the format that was asked for, so Protobuf has its own.
        self._client, self._protobuf_client = connect(self._settings), connect(self._settings)

    def _format(self, name: _Name) -> Format:
        if name in self._failures:
            raise InputError(self._failures[name])
        if name not in self._formats:
            if len(self._formats) >= _MOST_SCHEMAS:
                self._formats.clear()
            try:
                self._formats[name] = self._load(name)
            except InputError as error:
                self._failures[name] = str(error)
                raise
            except SchemaOutageError:
                self._connect()  # a client may remember a wrong answer
                raise
        return self._formats[name]

    def _load(self, name: _Name) -> Format:
        client, form = self._client, None
        with asking(self._settings, f"fetch {name}", f"the Schema Registry has no {name}"):
            schema = _fetch(client, name, form)
            if schema.schema_type == "PROTOBUF":
                client, form = self._protobuf_client, "serialized"
                schema = _fetch(client, name, form)
            imports = dict(_imports(client, schema, form, set()))
        problem = f"{name} can't be used"
        if form:
            return _blaming(problem, ProtobufFormat, client, schema, imports)
        return _blaming(problem, _json if schema.schema_type == "JSON" else _avro, client, schema)


def _name(topic: str, frame: bytes) -> _Name:
    if frame[0] == 0 and len(frame) >= 5 and frame[1] < 0x80:
        return _Name(f"{topic}-value", int.from_bytes(frame[1:5]))
    if frame[0] == 1 and len(frame) >= 17:
        return _Name(f"{topic}-value", str(UUID(bytes=frame[1:17])))
    raise InputError("the message's frame holds no schema's id")


def _fetch(client: SchemaRegistryClient, name: _Name, form: str | None) -> Schema:
    if isinstance(name.id, int):
        schema = client.get_schema(name.id, name.subject, form)
    else:
        schema = client.get_schema_by_guid(name.id, form)
    if not schema.schema_str:
        raise ValueError("the answer holds no schema")
    return schema


def _imports(
    client: SchemaRegistryClient, schema: Schema, form: str | None, seen: set[str]
) -> Iterator[tuple[str, Schema]]:
    """Fetching the schemas that one refers to also leaves them in the client's cache."""
    for reference in schema.references or ():
        if (name := str(reference.name)) not in seen:
            seen.add(name)
            found = client.get_version(str(reference.subject), reference.version or 1, True, form)
            yield name, found.schema
            yield from _imports(client, found.schema, form, seen)


def _avro(client: SchemaRegistryClient, schema: Schema) -> Format:
    read = AvroDeserializer(client, conf=dict(BY_TOPIC))
    # With no subject, it registers nothing.
    bare = {"subject.name.strategy": lambda *_: None, "schema.id.serializer": lambda data, *_: data}
    return partial(_framed, read, AvroSerializer(client, schema, conf=bare))


def _json(client: SchemaRegistryClient, schema: Schema) -> Format:
    # A text can be labelled whatever its other fields hold.
    options = dict(BY_TOPIC, validate=False)
    read = JSONDeserializer(None, None, client, options, json_decode=parse_json)
    return partial(_framed, read, msgspec.json.encode)


def _framed(
    read: Any, write: Any, value: bytes, context: SerializationContext
) -> tuple[Any, Write]:
    prefix = b"" if context.headers else value[:5]
    return read(value, context), lambda record: prefix + write(record)


def _blaming[T](problem: str, call: Callable[..., T], *arguments: Any) -> T:
    """Bad bytes make the libraries raise anything, with words that may quote the message."""
    try:
        return call(*arguments)
    except InputError:
        raise
    except (SchemaRegistryError, HTTPError) as error:
        raise SchemaOutageError(f"Schema Registry: {type(error).__name__}") from None
    except Exception as error:
        raise InputError(f"{problem} ({type(error).__name__})") from None
