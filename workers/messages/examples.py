"""The examples topic: each verdict with its document's text. It is compacted by key."""

import msgspec

from textcls.documents import Truth
from workers.messages.feedback import id_in_topic
from workers.messages.records import Record


class Example(msgspec.Struct, tag="example", omit_defaults=True):
    task: str
    id: str
    label: Truth
    timestamp: int  # the feedback's
    editor: str = ""
    topic: str | None = None  # where workers read several, and the feedback named one
    title: str = ""
    text: str = ""
    audit: bool = False
    # Until the text is found:
    place: tuple[str, int, int] | None = None  # the document's topic, partition and offset
    searches: int = 0
    search_at: float | None = None  # None once it is given up

    @property
    def name(self) -> str:
        return id_in_topic(self.id, self.topic)

    @property
    def has_text(self) -> bool:
        return bool(self.text or self.title)


class Deletion(msgspec.Struct, tag="deletion", frozen=True, omit_defaults=True):
    """With a task, it overwrites that task's example. Without, it bars the id for good."""

    id: str
    task: str = ""
    topic: str | None = None


class Position(msgspec.Struct, tag="position"):
    """How far a task's learner has read the feedback topic."""

    task: str
    topic_id: str
    offsets: dict[int, int]


Entry = Example | Deletion | Position
_ENTRY: msgspec.json.Decoder[Entry] = msgspec.json.Decoder(Entry)


def entry_record(entry: Entry) -> Record:
    key = [entry.task] if isinstance(entry, Position) else [entry.task, entry.topic, entry.id]
    return Record(msgspec.json.encode(key), msgspec.json.encode(entry))


def decode_entry(value: bytes | None) -> Entry | None:
    try:
        return _ENTRY.decode(value or b"")
    except msgspec.DecodeError, UnicodeError, RecursionError:
        return None
