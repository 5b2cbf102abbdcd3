"""What every format is read into."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from textcls.documents import Document, SeveralLabels, to_label
from textcls.errors import InputError
from textcls.inputs.records import RecordDecoder, warn_of_unread

_BATCH_CHARACTERS = 2**18
_ROW_CHARACTERS = 100  # what a row costs beside its text


class Extras(NamedTuple):
    """What a row held that its document doesn't."""

    html: str | None = None
    several_labels: bool = False


# A line number, or a file's name in a folder; a document; and its extras, if any.
Row = tuple[int | str, Document, Extras | None]


@dataclass
class Batch:
    places: Sequence[int | str]
    documents: list[Document]
    extras: dict[int, Extras] = field(default_factory=dict)


def make_row(
    place: int | str, record: Mapping[str, Any], decoder: RecordDecoder, *, labelled: bool
) -> Row:
    document = warn_of_unread(decoder.document(record), "choose with --text-column")
    html, several_labels = decoder.value(record, "html"), False
    try:
        to_label(decoder.value(record, "label"))
    except SeveralLabels:
        several_labels = True
    except InputError:
        if labelled:
            raise
    extras = Extras(str(html) if html else None, several_labels)
    return place, document, extras if any(extras) else None


def in_groups[T](items: Iterable[T], ends_group: Callable[[T], bool]) -> Iterator[list[T]]:
    """The items before a bad one are handed on before its error is raised."""
    group: list[T] = []
    try:
        for item in items:
            group.append(item)
            if ends_group(item):
                yield group
                group = []
    except InputError:
        if group:
            yield group
        raise
    if group:
        yield group


def in_batches(
    rows: Iterable[Row], ends_group: Callable[[Row], bool] | None = None
) -> Iterator[Batch]:
    """Group rows, by default into batches of about equal size."""
    size = 0

    def is_full(row: Row) -> bool:
        nonlocal size
        _, document, extras = row
        size += _ROW_CHARACTERS + len(document.text) + (len(extras.html or "") if extras else 0)
        size = 0 if size >= _BATCH_CHARACTERS else size
        return size == 0

    return map(_batch, in_groups(rows, ends_group or is_full))


def _batch(rows: list[Row]) -> Batch:
    extras = {index: row[2] for index, row in enumerate(rows) if row[2]}
    return Batch([row[0] for row in rows], [row[1] for row in rows], extras)
