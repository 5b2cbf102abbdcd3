"""Rows of cells, from a CSV file or a workbook: where the header is and what each column holds."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from statistics import fmean

from textcls.documents import Document
from textcls.errors import InputError, quote_all
from textcls.inputs.columns import (
    check_for_unread_text,
    check_names,
    find_name,
    fixed_names,
    match_names,
    parts_named,
)
from textcls.inputs.names import CONTENT, meaning_of
from textcls.inputs.options import ReadOptions
from textcls.inputs.records import RecordDecoder
from textcls.inputs.rows import Batch, Row, in_batches, make_row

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


def find_header(sample: Sequence[Cells], options: ReadOptions) -> tuple[int, Layout] | None:
    """Return the row that names most parts of a document, with how many it names."""
    best: tuple[int, Layout] | None = None
    for index, (line, cells) in enumerate(sample[:_ROWS_ABOVE_HEADER]):
        parts = parts_named(cells, options)
        if len(parts) <= (best[0] if best else 0):
            continue
        if len(parts) > 1 or _is_header(sample, index, *parts.values()):
            best = len(parts), Layout(_as_names(cells), line, sample[index + 1 :])
    return best


def _is_header(sample: Sequence[Cells], index: int, column: int) -> bool:
    """Tell a header with one usual name from a row whose label happens to be "review"."""
    cells = sample[index][1]
    if any(row != cells and row[column : column + 1] == [cells[column]] for _, row in sample):
        return False
    above = [_filled(row) for _, row in sample[:index]]
    return not above or above[-1] == 0 or max(above) < _filled(cells)


def guess_layout(sample: Sequence[Cells], *, loose: bool) -> Layout:
    """Tell the label from the text in a table without a header, or refuse to.

    With `loose`, a text may hold the separator, so only the outer cells can be labels.
    """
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
    options: ReadOptions,
    *,
    labelled: bool,
    separator: str | None,
    error: Callable[[int, object], InputError],
) -> Iterator[Batch]:
    """Turn the rows below the header into documents. `separator` is None for a workbook."""
    header, width = layout.names, len(layout.names)
    try:
        names = match_names(header, options, labelled=labelled, known={})
        check_names(names, header, options, labelled=labelled)
        records = (dict(zip(header, cells, strict=False)) for _, cells in layout.first_rows)
        check_for_unread_text(names, records, options)
        copied = tuple(_column(name, header) for name in options.copied_names)
        places = {part: header.index(_column(name, header)) for part, name in names.items()}
    except InputError as problem:
        raise error(layout.header_line or 1, problem) from None
    names = {part: header[place] for part, place in places.items()}
    content = min(places[part] for part in CONTENT if part in places)
    decoder = RecordDecoder(fixed_names(names, options), copied, cells=True)
    # Where two columns may be the text or the title, each row has its own choice.
    has_rivals = any(
        meaning and meaning.part in {"text", "title"} - decoder.names.keys()
        for meaning in map(meaning_of, set(header).difference(names.values()))
    )
    is_plain = not (copied or has_rivals or "html" in places)

    def rows(group: list[Cells]) -> Iterator[Row]:
        for line, cells in group:
            # In a file of one column, "" is an empty text and not an empty row.
            is_empty_text = width == 1 and separator is not None and cells == [""]
            if line <= layout.header_line or not (is_empty_text or _filled(cells)):
                continue
            try:
                cells = _fit(cells, width, content, separator)
                if not (layout.header_line and _repeats(cells, header)):
                    record = dict(zip(header, cells, strict=True))
                    if "id" in places:
                        record[names["id"]] = cells[places["id"]].strip()
                    yield make_row(line, record, decoder, labelled=labelled)
            except InputError as problem:
                raise error(line, problem) from None

    for group in groups:
        is_usual = is_plain and group[0][0] > layout.header_line
        batch = _usual_batch(group, header, places, content) if is_usual else None
        yield from in_batches(rows(group)) if batch is None else [batch]


def _usual_batch(
    group: list[Cells], header: list[str], places: dict[str, int], content: int
) -> Batch | None:
    """Read a column at a time, or return None if any row needs a closer look."""
    lines, rows = zip(*group, strict=True)
    if set(map(len, rows)) != {len(header)}:
        return None
    columns = list(zip(*rows, strict=True))
    # An empty row or a repeated header shows in any one column.
    telling = list(map(str.strip, columns[content]))
    if not all(telling) or header[content] in telling or f"\ufeff{header[content]}" in telling:
        return None
    texts, titles = (columns[places[p]] if p in places else repeat("") for p in ("text", "title"))
    ids, labels = (
        [cell.strip() or None for cell in columns[places[part]]] if part in places else repeat(None)
        for part in ("id", "label")
    )
    return Batch(lines, list(map(Document, texts, titles, repeat(()), ids, labels)))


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


def _repeats(cells: list[str], header: list[str]) -> bool:
    """Whether a row is the header again, as in files that were joined."""
    return len(header) > 1 and _as_names(cells) == header


def _as_names(cells: list[str]) -> list[str]:
    return [cell.strip().lstrip("\ufeff") for cell in cells]


def _column(wanted: str, header: list[str]) -> str:
    name = find_name(wanted, header)
    if name is None or name not in header:
        raise InputError(f'no column "{wanted}" among {quote_all(header)}')
    if header.count(name) > 1:
        raise InputError(f'two columns are called "{name}": rename one')
    return name


def _filled(cells: list[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def _trimmed(cells: list[str]) -> list[str]:
    end = len(cells)
    while end and not cells[end - 1].strip():
        end -= 1
    return cells[:end]
