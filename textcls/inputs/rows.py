"""A file's rows, whatever its format, as batches of documents."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from textcls.documents import Document, Truth, to_truth
from textcls.errors import InputError, quote_all
from textcls.files.source import Source
from textcls.inputs.columns import (
    check_for_unread_text,
    check_names,
    column_of,
    find_name,
    fixed_names,
    match_names,
    open_envelope,
)
from textcls.inputs.label_cells import (
    find_flag_columns,
    flagged_labels,
    labels_in_annotations,
    labels_in_object,
)
from textcls.inputs.messages import split_names
from textcls.inputs.names import meaning_of
from textcls.inputs.options import Reading
from textcls.inputs.records import MOST_KEYS, RecordDecoder, warn_of_unread

type Record = Mapping[str, Any]


@dataclass
class BadRow:
    problem: object
    content: object  # as the file had it


class Batch(NamedTuple):
    places: Sequence[int | str]  # numbers of lines or rows, or the names of files in a folder
    documents: list[Document]
    bad_row: BadRow | None = None  # the row after these, if it can't be read
    file: str = ""
    unit: str = "line"  # what `places` count
    progress: float = 0  # the share of the input that has been read


class RowReader:
    """Learns a file's columns as they appear. The label and the id keep their first columns."""

    def __init__(self, options: Reading) -> None:
        self.options = options
        self.keys: dict[str, None] = {}
        self.names: dict[str, str] = {}
        self.decoder = RecordDecoder({})
        # Reads a row's labels where no one column spells them.
        self._labels_of: Callable[[Record], Truth | None] | None = None

    def begin(self, keys: Sequence[str], first_records: Sequence[Record]) -> None:
        """Find the columns, or refuse the file."""
        self.options = open_envelope(keys, first_records, self.options)
        self._learn(keys)
        check_names(self.names, keys, self.options)
        if self.options.needs_text:
            check_for_unread_text(self.names, first_records, self.options)
        self._labels_of = self._scattered_labels(keys, first_records)

    @property
    def reads_plainly(self) -> bool:
        """Whether the decoder's quick paths find all that `document` does."""
        return self._labels_of is None

    def begin_table(self, header: Sequence[str], first_records: Sequence[Record]) -> None:
        """Unlike a JSON file, a table can't gain a column later."""
        self.begin(header, first_records)
        if self.options.labelled and "label" not in self.names and self.reads_plainly:
            among = quote_all([name for name in header if name])
            raise InputError(f"found no label among {among}: name it with --label-column")
        for wanted in (*split_names(self.options.copy_columns), *self.names.values()):
            if (name := column_of(wanted, header)) is None:
                raise InputError(f'no column "{wanted}" among {quote_all(header)}')
            if header.count(name) > 1:
                raise InputError(f'two columns are called "{name}": rename one')

    def document(self, record: Record) -> Document:
        if not record.keys() <= self.keys.keys():
            self._learn([*dict.fromkeys(chain(self.keys, record))])
        document = warn_of_unread(self.decoder.document(record), "choose with --text-column")
        if self._labels_of:
            document.label = self._labels_of(record)
        elif document.label is None:
            value = self.decoder.value(record, "label")
            if isinstance(value, dict) and (labels := labels_in_object(value)) is not None:
                document.label = to_truth(labels)
            elif self.options.labelled and value != {}:
                to_truth(value)  # raises if it is there but unusable
        if self.options.keeps_pages and (html := self.decoder.value(record, "html")):
            document.copied = (document.copied or {}) | {"html": str(html)}
        return document

    def _scattered_labels(
        self, keys: Sequence[str], records: Sequence[Record]
    ) -> Callable[[Record], Truth | None] | None:
        flags = [find_name(name, keys) or name for name in split_names(self.options.flag_columns)]
        if missing := [name for name in flags if column_of(name, keys) is None]:
            raise InputError(f"no column {quote_all(missing)} among {quote_all(keys)}")
        if not flags and self.options.labelled and not self.options.label_column:
            if "annotations" in keys and "label" not in self.names:
                return lambda record: to_truth(labels_in_annotations(record.get("annotations")))
            # One label may be called "topic" or "sentiment", which alone would name a column.
            label = self.names.get("label")
            others = [key for key in keys if key == label or key not in self.names.values()]
            flags = find_flag_columns(others, records)
            if label and not (label in flags and len(flags) > 2 and _is_vague(label)):
                return None
        return partial(flagged_labels, columns=flags) if flags else None

    def _learn(self, keys: Sequence[str]) -> None:
        options = self.options
        self.names = match_names(keys, options, self.names)
        copied = tuple(find_name(name, keys) or name for name in split_names(options.copy_columns))
        copied = tuple(keys) if options.copies_all else copied
        self.decoder = RecordDecoder(fixed_names(self.names, options), copied, cells=True)
        if len(self.keys) < MOST_KEYS:
            self.keys = dict.fromkeys(keys)


def _is_vague(name: str) -> bool:
    return bool((meaning := meaning_of(name)) and meaning.is_vague)


def read_rows[P: (int, str), T](
    rows: Iterable[tuple[P, T | BadRow]],
    read: Callable[[T], Document | None],
    error: Callable[[P, object], InputError],
) -> Iterator[Batch]:
    """Read rows one by one. A bad row ends a batch; `read` returns None for one to pass over."""
    places: list[P] = []
    documents: list[Document] = []
    for place, row in rows:
        try:
            found = row if isinstance(row, BadRow) else read(row)
        except InputError as problem:
            found = BadRow(problem, row)
        if isinstance(found, BadRow):
            yield Batch(places, documents, BadRow(error(place, found.problem), found.content))
            places, documents = [], []
        elif found is not None:
            places.append(place)
            documents.append(found)
    if documents:
        yield Batch(places, documents)


def mark_undecoded[T: Iterable[str]](
    source: Source, rows: list[tuple[int, T | BadRow]]
) -> list[tuple[int, T | BadRow]]:
    """Make a bad row of each text, or list of cells, whose bytes don't fit the encoding."""
    for index, (line, row) in enumerate(rows if source.has_faults else ()):
        if not isinstance(row, BadRow) and (fault := source.fault_in("".join(row))):
            rows[index] = line, BadRow(fault, row)
    return rows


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
