"""Label messages as Avro. The schema follows the JSON message, field for field."""

import json
from collections.abc import Sequence
from typing import Any

import msgspec
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from msgspec import inspect

from textcls.labels.columns import as_text
from textcls.labels.message import LabelMessage, encode_label
from workers.messages.schemas import SchemaSettings
from workers.messages.schemas.client import BY_TOPIC, asking, connect

_SIMPLE: frozendict[type, str] = frozendict(
    {
        inspect.NoneType: "null",
        inspect.BoolType: "boolean",
        inspect.IntType: "long",
        inspect.FloatType: "double",
        inspect.StrType: "string",
        inspect.AnyType: "string",
    }
)


class AvroLabels:
    """Ids and copied fields are written as text, since a column has one type."""

    def __init__(self, settings: SchemaSettings, topic: str) -> None:
        self._settings, self._context = settings, SerializationContext(topic, MessageField.VALUE)
        self._write = AvroSerializer(connect(settings), json.dumps(schema()), conf=dict(BY_TOPIC))

    def register(self) -> None:
        """Asks the registry until that has succeeded once."""
        with asking(self._settings, f"register {self._context.topic}-value"):
            self.encode([encode_label(LabelMessage("", None, ""))])

    def encode(self, labels: Sequence[bytes]) -> list[bytes]:
        """Convert the JSON messages."""
        records = list(map(msgspec.json.decode, labels))
        for record in records:
            record["id"] = str(record["id"])
            if fields := record.get("fields"):
                record["fields"] = {name: as_text(value) for name, value in fields.items()}
        return [self._write(record, self._context) or b"" for record in records]


def schema() -> dict[str, Any]:
    found: dict[str, Any] = _avro(inspect.type_info(LabelMessage), set())
    found["fields"][0] = {"name": "id", "type": "string"}
    return found | {"namespace": "textcls"}


def _avro(kind: inspect.Type, defined: set[str]) -> Any:
    match kind:
        case inspect.UnionType(types=kinds):
            # A default must be of the first branch.
            ordered = sorted(kinds, key=lambda each: not isinstance(each, inspect.NoneType))
            return [_avro(each, defined) for each in ordered]
        case inspect.CollectionType(item_type=item):
            return {"type": "array", "items": _avro(item, defined)}
        case inspect.DictType(value_type=value):
            return {"type": "map", "values": _avro(value, defined)}
        case inspect.StructType(cls=struct, fields=members):
            if struct.__name__ in defined:
                return struct.__name__
            defined.add(struct.__name__)
            fields = [
                {"name": member.name, "type": _avro(member.type, defined)}
                | ({} if member.required else {"default": member.default})
                for member in members
            ]
            return {"type": "record", "name": struct.__name__, "fields": fields}
    return _SIMPLE[type(kind)]
