"""How a record becomes a document with an id, for the worker and for `export`."""

from dataclasses import dataclass, field

from textcls.inputs.messages import Fields
from textcls.terminal.settings import setting
from workers.messages.records import Batch


@dataclass(frozen=True)
class DocumentSettings:
    fields: Fields = field(default_factory=Fields)
    key_as_id: bool = setting(False, "Take the record's key as the id of a document without one.")


def default_id(batch: Batch, row: int, key_as_id: bool) -> str:
    if key_as_id and (key := batch.keys[row]):
        return key.decode(errors="backslashreplace")
    return f"{batch.topics[row]}-{batch.partitions[row]}-{batch.offsets[row]}"
