"""A file's rows, whatever its format, as batches of documents."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

from textcls.documents import Document, to_label
from textcls.errors import InputError
from textcls.inputs.columns import (
    check_for_unread_text,
    check_names,
    find_name,
    fixed_names,
    match_names,
)
from textcls.inputs.messages import split_names
from textcls.inputs.options import Reading
from textcls.inputs.records import MOST_KEYS, RecordDecoder, warn_of_unread

type Record = Mapping[str, Any]


class Batch(NamedTuple):
    places: Sequence[int | str]  # line numbers, or the names of files in a folder
    documents: list[Document]
    file: str = ""
    unit: str = "line"  # what `places` count


class RowReader:
    """Learns a file's columns as they appear. The label and the id keep their first columns."""

    def __init__(self, options: Reading) -> None:
        self.options = options
        self.keys: dict[str, None] = {}
        self.names: dict[str, str] = {}
        self.decoder = RecordDecoder({})

    def begin(self, keys: Sequence[str], first_records: Iterable[Record]) -> None:
        """Find the columns, or refuse the file."""
        self._learn(keys)
        check_names(self.names, keys, self.options)
        check_for_unread_text(self.names, first_records, self.options)

    def document(self, record: Record) -> Document:
        if not record.keys() <= self.keys.keys():
            self._learn([*dict.fromkeys(chain(self.keys, record))])
        document = warn_of_unread(self.decoder.document(record), "choose with --text-column")
        if self.options.labelled and not (document.label or document.several_labels):
            to_label(self.decoder.value(record, "label"))  # raises if it is there but unusable
        if self.options.keeps_pages and (html := self.decoder.value(record, "html")):
            document.copied = (document.copied or {}) | {"html": str(html)}
        return document

    def _learn(self, keys: Sequence[str]) -> None:
        options = self.options
        self.names = match_names(keys, options, self.names)
        copied = tuple(find_name(name, keys) or name for name in split_names(options.copy_columns))
        self.decoder = RecordDecoder(fixed_names(self.names, options), copied, cells=True)
        if len(self.keys) < MOST_KEYS:
            self.keys = dict.fromkeys(keys)


def read_rows[P: (int, str), T](
    rows: Iterable[tuple[P, T]],
    read: Callable[[T], Document | None],
    error: Callable[[P, object], InputError],
) -> Iterator[Batch]:
    """Read rows one by one. Those before a bad one are handed on before its error is raised."""
    places: list[P] = []
    documents: list[Document] = []
    for place, row in rows:
        try:
            document = read(row)
        except InputError as problem:
            if documents:
                yield Batch(places, documents)
            raise error(place, problem) from None
        if document is not None:
            places.append(place)
            documents.append(document)
    if documents:
        yield Batch(places, documents)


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
