"""What every format is read into."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from textcls.decoding import copy_fields, pick
from textcls.documents import Document, SeveralLabels, compose, is_missing, to_id, to_label
from textcls.errors import InputError
from textcls.readers.names import CONTENT

_MAX_ROWS = 2048
_MAX_CHARACTERS = 2**18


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


def in_batches(rows: Iterable[Row], is_due: Callable[[], bool] = bool) -> Iterator[Batch]:
    """Group rows. Those before a bad one are handed on before its error is raised."""
    pending: list[Row] = []
    size = 0
    try:
        for row in rows:
            pending.append(row)
            _, document, extras = row
            size += len(document.text) + (len(extras.html or "") if extras else 0)
            if size >= _MAX_CHARACTERS or len(pending) >= _MAX_ROWS or is_due():
                yield _batch(pending)
                pending, size = [], 0
    except InputError:
        if pending:
            yield _batch(pending)
        raise
    if pending:
        yield _batch(pending)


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
