"""Rows of cells, from a CSV file or a workbook: where the header is and what each column holds."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from textcls.documents import Document
from textcls.errors import InputError, quote_all
from textcls.inputs.columns import column_of, parts_named
from textcls.inputs.messages import split_names
from textcls.inputs.names import CONTENT, fold
from textcls.inputs.options import Reading, ReadOptions
from textcls.inputs.rows import BadRow, Batch, RowReader, read_rows

Cells = tuple[int, list[str]]  # a line number, and the row that starts there
Error = Callable[[int, object], InputError]  # names the file and a line

_ROWS_ABOVE_HEADER = 30
_FEW_ROWS = 20
_NULL = r"\N"  # as Hive, MySQL and PostgreSQL write it
_ID = re.compile(r"[!-~]*[0-9][!-~]*")
_NAME_THE_COLUMNS = (
    "name the header's columns with --text-column and --label-column, "
    "or list the columns of a file without a header, as in --columns id,label,text"
)


@dataclass(frozen=True)
class Layout:
    names: list[str]
    header_line: int = 0  # 0 without a header
    first_rows: Sequence[Cells] = ()  # below the header
    parts: int = 0  # how many parts of a document the header names


def find_layout(sample: Sequence[Cells], options: Reading, error: Error, *, loose: bool) -> Layout:
    """With `loose`, a text may hold the separator, so only the outer cells can be labels."""
    if not options.columns and (header := find_header(sample, options)):
        return header
    rows = [(line, cells) for line, cells in sample if _filled(cells)]
    line, first = rows[0] if rows else (0, [])
    is_numbered = is_pandas_header(first)
    if names := [*split_names(options.columns)]:
        is_header = is_numbered or [*map(fold, first)] == [*map(fold, names)]
        return Layout(names, line if is_header else 0)
    if is_numbered:
        index = [""] * (first[0] == "")
        rest = [(number, cells[len(index) :]) for number, cells in rows[1:]]
        return Layout(index + _guess_names(rest, options, error, loose=False), line)
    if len(rows) > 2 and _filled(first) == 1 and all(_filled(row) > 1 for _, row in rows[1:]):
        # A title stands above a header whose names are unknown, or apart from the rows.
        names = _guess_names(rows[1:], options, error, loose=loose)
        if rows[1][0] > line + 1:
            return Layout(names, line)
    return Layout(_guess_names(rows, options, error, loose=loose))


def is_pandas_header(cells: list[str]) -> bool:
    """pandas numbers the columns that have no names, after an empty cell above its index."""
    numbers = cells[1:] if cells[:1] == [""] else cells
    return bool(numbers) and numbers == [*map(str, range(len(numbers)))]


def find_header(sample: Sequence[Cells], options: ReadOptions) -> Layout | None:
    """Find the row that names most parts of a document."""
    best = Layout([])
    for index, (line, cells) in enumerate(sample[:_ROWS_ABOVE_HEADER]):
        parts = parts_named(cells, options)
        if len(parts) > best.parts and (
            len(parts) > 1 or _is_header(sample, index, *parts.values())
        ):
            best = Layout(_as_names(cells), line, sample[index + 1 :], len(parts))
    return best if best.parts else None


def _is_header(sample: Sequence[Cells], index: int, column: int) -> bool:
    """Tell a header with one usual name from a row whose label happens to be "review"."""
    cells = sample[index][1]
    if any(row != cells and row[column : column + 1] == [cells[column]] for _, row in sample):
        return False
    above = [_filled(row) for _, row in sample[:index]]
    return not above or above[-1] == 0 or max(above) < _filled(cells)


def _guess_names(
    sample: Sequence[Cells], options: Reading, error: Error, *, loose: bool
) -> list[str]:
    """Tell the text from the label or id in a table without a header, or refuse to."""
    rows = [_trimmed(cells) for _, cells in sample]
    widths = [len(row) for row in rows]
    if max(widths, default=1) <= 1:
        return ["text"]
    usual_width = max(set(widths), key=widths.count)
    if usual_width == 2 and (loose or max(widths) == 2):
        pairs = [(row[0].strip(), row[-1].strip()) for row in rows if len(row) > 1]
        first, last = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
        tests = (
            {"label": _are_labels} if options.labelled else {"id": _are_ids, "label": _are_labels}
        )
        for part, fits in tests.items():
            if fits(first, last):
                return [part, "text"]
            if fits(last, first):
                return ["text", part]
    problem = f"can't tell the columns of {quote_all(rows[0], 6)}: {_NAME_THE_COLUMNS}"
    raise error(sample[0][0], problem)


def _are_ids(ids: list[str], texts: list[str]) -> bool:
    if len(set(ids)) < len(ids) or (len(ids) <= 3 and all(len(each) == 1 for each in ids)):
        return False
    return all(map(_ID.fullmatch, ids)) and not all(map(_ID.fullmatch, texts))


def _are_labels(labels: list[str], texts: list[str]) -> bool:
    classes = set(labels)
    if len(classes) == len(labels) <= _FEW_ROWS:
        are_numbers = len(labels) > 3 and all(map(str.isdecimal, labels))
        return not are_numbers and fmean(map(len, labels)) * 1.5 <= fmean(map(len, texts))
    # A value that only the first row has, beside a short text, is more likely an unknown header.
    lone = [label for label in classes if labels.count(label) == 1]
    stands_out = lone == labels[:1] and len(labels) > 3 * len(classes)
    short = fmean(map(len, texts[1:])) * (0.7 if stands_out else 0.4)
    if labels[0] in lone and len(texts[0]) <= 12 and len(texts[0]) < short:
        return False
    return len(classes) < len(set(texts)) * (1 if len(labels) <= _FEW_ROWS else 0.7)


def table_batches(
    groups: Iterable[Sequence[tuple[int, list[str] | BadRow]]],
    layout: Layout,
    options: Reading,
    separator: str | None,
    error: Error,
) -> Iterator[Batch]:
    """Turn the rows below the header into documents. `separator` is None for a workbook."""
    header, reader = layout.names, RowReader(options)
    try:
        first = [dict(zip(header, row, strict=False)) for _, row in layout.first_rows]
        reader.begin_table(header, first)
    except InputError as problem:
        raise error(layout.header_line or 1, problem) from None
    places = {part: header.index(column_of(n, header) or n) for part, n in reader.names.items()}
    content = min((places[part] for part in CONTENT if part in places), default=len(header) - 1)
    id_name = header[places["id"]] if "id" in places else None

    def read(cells: list[str]) -> Document | None:
        # In a file of one column, "" is an empty text and not an empty row.
        if not (_filled(cells) or (len(header) == 1 and separator and cells == [""])):
            return None
        cells = _fit(cells, len(header), content, separator)
        if layout.header_line and len(header) > 1 and _as_names(cells) == header:
            return None  # the header again, as in files that were joined
        record = {key: "" if c == _NULL else c for key, c in zip(header, cells, strict=True)}
        if id_name:
            record[id_name] = record[id_name].strip()
        return reader.document(record)

    def read_columns(rows: Sequence[Any]) -> list[Document] | None:
        if BadRow in map(type, rows) or set(map(len, rows)) != {len(header)}:
            return None
        columns = dict(zip(header, zip(*rows, strict=True), strict=True))
        if any(_NULL in column for column in columns.values()):
            return None
        # A repeated header shows in any one column.
        name = header[content]
        if name in (cells := [*map(str.strip, columns[name])]) or f"\ufeff{name}" in cells:
            return None
        if id_name:
            columns[id_name] = tuple(map(str.strip, columns[id_name]))
        return reader.decoder.from_columns(columns)

    for group in groups:
        lines, rows = zip(*group, strict=True)
        is_plain = reader.reads_plainly and lines[0] > layout.header_line
        if is_plain and (documents := read_columns(rows)):
            yield Batch(lines, documents)
        else:
            yield from read_rows((row for row in group if row[0] > layout.header_line), read, error)


def _fit(cells: list[str], width: int, content: int, separator: str | None) -> list[str]:
    """Give a row the header's width, where that can be done in only one way."""
    if separator is not None:
        spare = len(_trimmed(cells)) - width
        if spare > 0 and (width == 1 or (width == 2 and separator == "\t")):
            end = content + spare + 1
            cells = [*cells[:content], separator.join(cells[content:end]), *cells[end:]]
        elif spare > 0 or len(cells) <= content:
            raise InputError(
                f"the row has {len(cells)} cell{'s' * (len(cells) > 1)}, not {width}: put quotes "
                f"around a text that holds {separator!r} or a line break, or set --delimiter"
            )
    return cells[:width] + [""] * (width - len(cells))


def _as_names(cells: list[str]) -> list[str]:
    return [cell.strip().lstrip("\ufeff") for cell in cells]


def _filled(cells: list[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def _trimmed(cells: list[str]) -> list[str]:
    end = len(cells)
    while end and not cells[end - 1].strip():
        end -= 1
    return cells[:end]
