"""Rows of cells, from a CSV file or a workbook: where the header is and what each column holds."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from textcls.documents import Document
from textcls.errors import InputError, quote_all
from textcls.inputs.columns import find_name, parts_named
from textcls.inputs.messages import split_names
from textcls.inputs.names import CONTENT
from textcls.inputs.options import Reading, ReadOptions
from textcls.inputs.rows import Batch, RowReader, read_rows

Cells = tuple[int, list[str]]  # a line number, and the row that starts there

_ROWS_ABOVE_HEADER = 30
_FEW_ROWS = 20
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


def find_layout(sample: Sequence[Cells], options: ReadOptions, *, loose: bool) -> Layout:
    """With `loose`, a text may hold the separator, so only the outer cells can be labels."""
    if options.columns:
        return Layout([*split_names(options.columns)])
    return find_header(sample, options) or _guess_layout(sample, loose)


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


def _guess_layout(sample: Sequence[Cells], loose: bool) -> Layout:
    """Tell the label from the text in a table without a header, or refuse to."""
    rows = [_trimmed(cells) for _, cells in sample if _filled(cells)]
    widths = [len(row) for row in rows]
    if max(widths, default=1) == 1:
        return Layout(["text"])
    usual_width = max(set(widths), key=widths.count)
    if usual_width == 2 and (loose or max(widths) == 2):
        pairs = [(row[0].strip(), row[-1].strip()) for row in rows if len(row) > 1]
        first, last = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
        if _are_labels(first, last):
            return Layout(["label", "text"])
        if _are_labels(last, first):
            return Layout(["text", "label"])
    raise InputError(f"can't tell the columns of {quote_all(rows[0], 6)}: {_NAME_THE_COLUMNS}")


def _are_labels(labels: list[str], texts: list[str]) -> bool:
    classes = set(labels)
    if len(classes) == len(labels) <= _FEW_ROWS:
        are_ids = len(labels) > 3 and all(map(str.isdecimal, labels))
        return not are_ids and fmean(map(len, labels)) * 1.5 <= fmean(map(len, texts))
    # A first value that stands alone among repeated ones is more likely an unknown header.
    lone = [label for label in classes if labels.count(label) == 1]
    if lone == labels[:1] and len(labels) > 3 * len(classes) and _looks_like_a_name(texts):
        return False
    return len(classes) < len(set(texts)) * (1 if len(labels) <= _FEW_ROWS else 0.7)


def _looks_like_a_name(texts: list[str]) -> bool:
    return len(texts[0]) <= 12 and len(texts[0]) < fmean(map(len, texts[1:])) * 0.7


def table_batches(
    groups: Iterable[list[Cells]],
    layout: Layout,
    options: Reading,
    separator: str | None,
    error: Callable[[int, object], InputError],
) -> Iterator[Batch]:
    """Turn the rows below the header into documents. `separator` is None for a workbook."""
    header, reader = layout.names, RowReader(options)
    try:
        reader.begin(header, (dict(zip(header, row, strict=False)) for _, row in layout.first_rows))
        _check_columns(header, reader)
    except InputError as problem:
        raise error(layout.header_line or 1, problem) from None
    content = min(header.index(reader.names[part]) for part in CONTENT if part in reader.names)
    id_name = reader.names.get("id")

    def read(cells: list[str]) -> Document | None:
        # In a file of one column, "" is an empty text and not an empty row.
        if not (_filled(cells) or (len(header) == 1 and separator and cells == [""])):
            return None
        cells = _fit(cells, len(header), content, separator)
        if layout.header_line and len(header) > 1 and _as_names(cells) == header:
            return None  # the header again, as in files that were joined
        record = dict(zip(header, cells, strict=True))
        if id_name:
            record[id_name] = record[id_name].strip()
        return reader.document(record)

    def read_columns(rows: Sequence[list[str]]) -> list[Document] | None:
        if set(map(len, rows)) != {len(header)}:
            return None
        columns = dict(zip(header, zip(*rows, strict=True), strict=True))
        # A repeated header shows in any one column.
        name = header[content]
        if name in (cells := [*map(str.strip, columns[name])]) or f"\ufeff{name}" in cells:
            return None
        if id_name:
            columns[id_name] = tuple(map(str.strip, columns[id_name]))
        return reader.decoder.from_columns(columns)

    for group in groups:
        lines, rows = zip(*group, strict=True)
        if lines[0] > layout.header_line and (documents := read_columns(rows)):
            yield Batch(lines, documents)
        else:
            yield from read_rows((row for row in group if row[0] > layout.header_line), read, error)


def _check_columns(header: list[str], reader: RowReader) -> None:
    """Unlike a JSON file, a table can't gain a column later."""
    if reader.options.labelled and "label" not in reader.names:
        among = quote_all([name for name in header if name])
        raise InputError(f"found no label among {among}: name it with --label-column")
    for wanted in (*split_names(reader.options.copy_columns), *reader.names.values()):
        name = find_name(wanted, header)
        if name not in header:
            raise InputError(f'no column "{wanted}" among {quote_all(header)}')
        if header.count(name) > 1:
            raise InputError(f'two columns are called "{name}": rename one')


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
