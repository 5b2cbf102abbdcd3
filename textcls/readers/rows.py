"""What every format is read into."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from textcls.decoding import copy_fields, pick
from textcls.documents import Document, SeveralLabels, compose, is_missing, to_id, to_label
from textcls.errors import InputError
from textcls.readers.names import CONTENT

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
    place: int | str,
    record: Mapping[str, Any],
    names: Mapping[str, str],
    copied: tuple[str, ...] = (),
    *,
    labelled: bool,
) -> Row:
    """Make a row of a record, whose parts go by `names`. A null text is an empty cell."""
    values = {part: pick(record, name) for part, name in names.items()}
    text, title, html = (_cell_text(values.get(part)) for part in CONTENT)
    document = compose(text, title, html, tuple(names.get(part, part) for part in CONTENT))
    document.id = to_id(_unwrap_object_id(values.get("id")))
    document.copied = copy_fields(record, copied)
    several_labels = False
    try:
        document.label = to_label(values.get("label"))
    except SeveralLabels:
        several_labels = True
    except InputError:
        if labelled:
            raise
    return place, document, Extras(html or None, several_labels) if html or several_labels else None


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


def _cell_text(value: Any) -> Any:
    # Exports write null for an empty cell, and a number for the review "666".
    if is_missing(value):
        return ""
    return str(value) if type(value) in (int, float) else value


def _unwrap_object_id(value: Any) -> Any:
    return value.get("$oid", value) if isinstance(value, dict) else value
