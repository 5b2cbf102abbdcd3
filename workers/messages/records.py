"""Kafka's records, whatever they hold: one at a time, and as a batch of columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

Headers = Sequence[tuple[str, bytes | None]] | None
Partition = tuple[str, int]
Offsets = dict[Partition, int]


class Row(NamedTuple):
    """One of the documents that a message holds."""

    number: int
    # If it is one of a list: writes the message with only a row of that number, if it can.
    alone: Callable[[int], bytes | None] | None = None


@dataclass(frozen=True, slots=True)
class Batch:
    """Records as columns, in offset order within each partition."""

    topics: Sequence[str] = ()
    partitions: Sequence[int] = ()
    offsets: Sequence[int] = ()
    timestamps: Sequence[int] = ()  # milliseconds since 1970
    keys: Sequence[bytes | None] = ()
    values: Sequence[bytes | None] = ()
    headers: Sequence[Headers] = ()
    rows: Sequence[Row | None] = ()  # only where records are listed once for each of their rows

    def __len__(self) -> int:
        return len(self.offsets)

    def __getitem__(self, rows: slice) -> Batch:
        return Batch(*(column[rows] for column in self._columns()))

    def take(self, rows: Sequence[int]) -> Batch:
        return Batch(*([each[row] for row in rows] if each else () for each in self._columns()))

    def by_topic(self) -> list[Batch]:
        if len(topics := dict.fromkeys(self.topics)) == 1:
            return [self]
        return [self.take([i for i, t in enumerate(self.topics) if t == topic]) for topic in topics]

    def row(self, index: int) -> Row | None:
        return self.rows[index] if self.rows else None

    def row_numbers(self) -> list[int | None]:
        return [row.number if row else None for row in self.rows]

    def own_value(self, index: int) -> bytes | None:
        """Return the record's value without any other row, or None if it can't be had."""
        row = self.row(index)
        return row.alone(row.number) if row and row.alone else self.values[index] or b""

    def next_offsets(self) -> Offsets:
        """Return where each partition resumes once this batch is done."""
        places = zip(self.topics, self.partitions, strict=True)
        last = dict(zip(places, self.offsets, strict=True))
        return {partition: offset + 1 for partition, offset in last.items()}

    def _columns(self) -> list[Sequence[Any]]:
        return [getattr(self, column.name) for column in fields(self)]


class Record(NamedTuple):
    key: bytes | None
    value: bytes
    headers: Headers = None


def record_size(key: bytes | None, value: bytes, headers: Headers = None) -> int:
    """Return no less than the bytes of a batch that holds just this record."""
    carried = sum(len(name.encode()) + len(data or b"") + 10 for name, data in headers or ())
    return 128 + len(key or b"") + len(value) + carried
