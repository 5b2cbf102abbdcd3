"""A dead letter: the original record, with the reason and its source in added headers."""

import zlib
from dataclasses import dataclass
from typing import Literal

from workers.messages.records import Batch, Headers, Record, record_size

Reason = Literal["invalid", "label_too_large"]

_PREFIX = "textcls."
_NOTES = "reason", "error", "topic", "partition", "offset", "row", "omitted", "checksum"
# On a replayed message: its other rows were labelled before.
ONLY_ROW = _PREFIX + "only-row"
_OURS = {ONLY_ROW, *(_PREFIX + name for name in _NOTES)}


def dead_letter(batch: Batch, row: int, reason: Reason, error: str, size_limit: int) -> Record:
    """Return a row's dead letter. One that would not fit keeps only the added headers."""
    notes = {
        "reason": reason,
        "error": error[:200],
        "topic": batch.topics[row],
        "partition": batch.partitions[row],
        "offset": batch.offsets[row],
    }
    if own := batch.row(row):
        notes["row"] = own.number
    added = [(_PREFIX + name, str(note).encode()) for name, note in notes.items()]
    headers = [*original_headers(batch.headers[row]), *added]
    value = batch.own_value(row)
    if value is not None and record_size(batch.keys[row], value, headers) <= size_limit:
        return Record(batch.keys[row], value, headers)
    return Record(None, b"", [*added, (_PREFIX + "omitted", b"true"), _checksum(batch, row)])


def is_original(found: Batch, letter: Headers, written_at: int) -> bool:
    """Tell an omitted original from the record at its offset in a topic that was made again."""
    checksum = _checksum(found, 0)
    # A letter from before checksums can only have been written after its original.
    stated = dict(letter or ()).get(checksum[0])
    return stated == checksum[1] if stated else found.timestamps[0] <= written_at


def _checksum(batch: Batch, row: int) -> tuple[str, bytes]:
    crc = zlib.crc32(batch.values[row] or b"", zlib.crc32(batch.keys[row] or b""))
    return _PREFIX + "checksum", b"%08x" % crc


def original_headers(headers: Headers) -> list[tuple[str, bytes | None]]:
    return [header for header in headers or () if header[0] not in _OURS]


@dataclass(frozen=True)
class Notes:
    """What a dead letter's added headers say."""

    reason: str
    error: str
    topic: str
    partition: int
    offset: int
    omitted: bool  # the original is still at its source, until retention takes it
    row: int | None = None

    @classmethod
    def read(cls, headers: Headers) -> Notes | None:
        """Return None for a record that no worker wrote."""
        ours = {name.removeprefix(_PREFIX): v for name, v in headers or () if name in _OURS}
        try:
            text = {name: (value or b"").decode() for name, value in ours.items()}
            place = text["topic"], int(text["partition"]), int(text["offset"])
            row = int(text["row"]) if "row" in text else None
            return cls(text["reason"], text["error"], *place, "omitted" in text, row)
        except KeyError, ValueError:
            return None
