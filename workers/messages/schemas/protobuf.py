"""Protobuf without generated code: message classes are made from the registry's schemas."""

import io
from base64 import b64decode
from collections.abc import Callable, Mapping
from typing import Any

import msgspec
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer
from confluent_kafka.schema_registry.serde import SchemaId
from confluent_kafka.serialization import SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory

from textcls.errors import InputError
from workers.messages.schemas.client import BY_TOPIC

_MAIN_FILE = "textcls/message.proto"


class ProtobufFormat:
    def __init__(
        self, client: SchemaRegistryClient, schema: Schema, imports: Mapping[str, Schema]
    ) -> None:
        self._client, self._schemas = client, {**imports, _MAIN_FILE: schema}
        self._pool = descriptor_pool.DescriptorPool()
        self._files: dict[str, Any] = {}
        self._readers: dict[tuple[int, ...], Any] = {}
        self._add(_MAIN_FILE)

    def __call__(
        self, value: bytes, context: SerializationContext
    ) -> tuple[Any, Callable[[Any], bytes]]:
        header = dict(context.headers or ()).values()
        schema_id = SchemaId("PROTOBUF")
        rest = schema_id.from_bytes(io.BytesIO(next(iter(header), value)))  # type: ignore[arg-type]
        prefix = b"" if header else value[: rest.tell()]
        message = self._reader(tuple(schema_id.message_indexes or ()))(value, context)

        def write(record: Any) -> bytes:
            copy = json_format.ParseDict(msgspec.to_builtins(record), type(message)())
            return prefix + bytes(copy.SerializeToString())

        return _plain(message), write

    def _add(self, name: str) -> None:
        if name in self._files:
            return
        if schema := self._schemas.get(name):
            if "{" in (text := schema.schema_str or "") or ";" in text:
                raise InputError("the registry can't give Protobuf schemas with format=serialized")
            data = b64decode(text)
        else:  # a well-known type, which confluent-kafka has imported
            data = descriptor_pool.Default().FindFileByName(name).serialized_pb
        self._files[name] = file = descriptor_pb2.FileDescriptorProto.FromString(data)
        file.name = name
        for needed in file.dependency:
            self._add(needed)
        self._pool.Add(file)

    def _reader(self, indexes: tuple[int, ...]) -> Any:
        """The indexes lead to one of the file's messages, and on to those nested in it."""
        if indexes not in self._readers:
            file = self._files[_MAIN_FILE]
            names, choices = [file.package], file.message_type
            for index in indexes:
                names.append(choices[index].name)
                choices = choices[index].nested_type
            found = self._pool.FindMessageTypeByName(".".join(filter(None, names)))
            kind: Any = message_factory.GetMessageClass(found)
            self._readers[indexes] = ProtobufDeserializer(kind, dict(BY_TOPIC), self._client)
        return self._readers[indexes]


def _plain(message: Any) -> Any:
    """Unlike Protobuf's own JSON, this keeps 64-bit numbers as numbers."""
    file = message.DESCRIPTOR.file.name
    if file == "google/protobuf/wrappers.proto":
        return message.value
    if file.startswith("google/protobuf/") and file != "google/protobuf/any.proto":
        return json_format.MessageToDict(message)
    return {
        field.name: _field(field, getattr(message, field.name))
        for field in message.DESCRIPTOR.fields
        if not field.has_presence or message.HasField(field.name)
    }


def _field(field: Any, value: Any) -> Any:
    if field.message_type and field.message_type.GetOptions().map_entry:
        kind = field.message_type.fields_by_name["value"]
        return {str(key): _item(kind, item) for key, item in value.items()}
    return [_item(field, item) for item in value] if field.is_repeated else _item(field, value)


def _item(field: Any, value: Any) -> Any:
    if field.enum_type and value in field.enum_type.values_by_number:
        return field.enum_type.values_by_number[value].name
    return _plain(value) if field.message_type else value
