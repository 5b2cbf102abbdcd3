"""CSV and TSV."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from textcls.documents import MAX_MESSAGE_BYTES
from textcls.errors import ConfigError, InputError
from textcls.files.source import Source
from textcls.inputs.messages import split_names
from textcls.inputs.options import Reading, ReadOptions
from textcls.inputs.rows import BadRow, Batch, in_groups, mark_undecoded
from textcls.inputs.tables import Cells, find_header, find_layout, is_pandas_header, table_batches

_SEPARATORS = "\t,;|"
_HIVE = "\x01"
_SPELLED = frozendict({"tab": "\t", r"\t": "\t", r"\x01": _HIVE, r"\001": _HIVE, r"\u0001": _HIVE})
_ESCAPED = re.compile(r'\\(["\\])')
_SAMPLE_ROWS = 1000
_TITLE_LINES = 30
_LONGEST_LABEL = 30
_BAD_QUOTE = 'a quote is not closed, or one inside a quoted text is not doubled ("")'
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*$')

type _Row = tuple[int, list[str] | BadRow]


def read_delimited(source: Source, options: Reading) -> Iterator[Batch]:
    separator = _find_separator(source, options)

    def error(line: int, problem: object) -> InputError:
        return source.error(line, f"{problem}; --format lines reads each line as one text")

    layout = find_layout(_sample(source, separator), options, error, loose=separator == "\t")
    if len(layout.names) == 1:
        separator = "\t"  # In a lone column, commas are text.
    groups = in_groups(_split(source, source.lines(), separator), source.ends_block)
    marked = (mark_undecoded(source, group) for group in groups)
    return table_batches(marked, layout, options, separator, source.error)


def looks_delimited(source: Source, options: ReadOptions) -> bool:
    """Whether a file without a telling name is a table, and not lines of prose."""
    for separator in _separators(source, options):
        sample = _sample(source, separator)
        if header := find_header(sample, options):
            width = len(header.names)
            if header.parts > 1 or (width > 1 and _share(sample, width) > 0.8):
                return True
        if separator == _HIVE or _has_labels_at_an_end(sample):
            return True
        if sample and len(sample[0][1]) > 1 and is_pandas_header(sample[0][1]):
            return True
    return _is_tabbed(source)


def _has_labels_at_an_end(sample: list[Cells]) -> bool:
    """Whether all lines begin, or all end, with one of a few short values. Prose doesn't."""
    rows = [cells for _, cells in sample if cells]
    if len(rows) < 4 or min(map(len, rows)) < 2:
        return False
    ends = {row[0] for row in rows}, {row[-1] for row in rows}
    few = [end for end in ends if len(end) <= len(rows) / 2]
    return len(few) == 1 and len(few[0]) > 1 and max(map(len, few[0])) <= _LONGEST_LABEL


def _find_separator(source: Source, options: ReadOptions) -> str:
    samples = {each: _sample(source, each) for each in _separators(source, options)}
    if names := split_names(options.columns):
        return max(samples, key=lambda each: _share(samples[each], len(names)))
    if headers := {each: h for each in samples if (h := find_header(samples[each], options))}:
        return max(headers, key=lambda s: (headers[s].parts, len(headers[s].names), s == ","))
    if "\t" in samples and _is_tabbed(source):
        return "\t"
    return max(
        samples, key=lambda each: (max(_share(samples[each], w) for w in (2, 3)), each == ",")
    )


def _separators(source: Source, options: ReadOptions) -> str:
    if options.delimiter:
        separator = _SPELLED.get(options.delimiter, options.delimiter)
        if len(separator) != 1 or separator in '"\r\n':
            raise ConfigError("--delimiter must be one character other than a quote, or 'tab'")
        return separator
    if source.sample and (hint := _EXCEL_HINT.match(source.sample[0])) and hint[1] in _SEPARATORS:
        return hint[1]
    if sum(_HIVE in line for line in source.sample) > 0.8 * len(source.sample):
        return _HIVE
    return "\t" if options.format == "tsv" else _SEPARATORS


def _sample(source: Source, separator: str) -> list[Cells]:
    rows = []
    with suppress(InputError):  # The separator may be wrong, or the last row cut.
        for line, cells in islice(_split(source, source.sample, separator), _SAMPLE_ROWS):
            if not isinstance(cells, BadRow):
                rows.append((line, cells))
    return rows


def _is_tabbed(source: Source) -> bool:
    widths = [sum(map(bool, map(str.strip, cells))) for _, cells in _sample(source, "\t")]
    return sum(width > 1 for width in widths) > 0.8 * sum(map(bool, widths))


def _share(sample: list[Cells], width: int) -> float:
    widths = [len(cells) for _, cells in sample if any(map(str.strip, cells))]
    return widths.count(width) / max(len(widths), 1)


def _split(source: Source, lines: Iterable[str], separator: str) -> Iterator[_Row]:
    csv.field_size_limit(MAX_MESSAGE_BYTES)
    rows: Iterator[_Row]
    if separator == _HIVE:  # Hive quotes nothing.
        rows = enumerate((line.rstrip("\r\n").split(_HIVE) for line in lines), 1)
    elif separator == "\t":
        rows = _split_tabs(source, lines)
    else:
        is_escaped = _has_escaped_quotes(source, separator)
        rows = _split_csv(source, map(_doubled, lines) if is_escaped else lines, separator)
    return islice(rows, 1, None) if source.sample and _EXCEL_HINT.match(source.sample[0]) else rows


def _has_escaped_quotes(source: Source, separator: str) -> bool:
    """Whether the file has a backslash before each quote in a text, as Spark writes by default."""

    def faults(lines: Iterable[str]) -> int:
        count = 0
        with suppress(InputError):
            for _, row in _split_csv(source, lines, separator):
                count += isinstance(row, BadRow)
        return count

    if b'\\"' not in source.head:
        return False
    lines = source.head.decode(source.encoding, "replace").split("\n")
    return faults(map(_doubled, lines)) < faults(lines)


def _doubled(line: str) -> str:
    return _ESCAPED.sub(lambda match: '""' if match[1] == '"' else "\\", line)


def _split_csv(source: Source, lines: Iterable[str], separator: str) -> Iterator[_Row]:
    last = ""
    remembered = (last := line for line in lines)
    reader = csv.reader(remembered, delimiter=separator, skipinitialspace=True, strict=True)
    number = 1
    while True:
        try:
            for cells in reader:
                # A tab at the start of a quoted cell is there to make Excel take it as text.
                if '"\t' in last or reader.line_num > number:
                    cells = [cell.removeprefix("\t") for cell in cells]
                yield number, cells
                number = reader.line_num + 1
            return
        except csv.Error as error:
            problem = "a carriage return is unquoted" if "new-line" in str(error) else _BAD_QUOTE
            if reader.line_num > number:  # There is no telling where the next row begins.
                raise source.error(number, problem) from None
        yield number, BadRow(problem, last)
        number += 1


def _split_tabs(source: Source, lines: Iterable[str]) -> Iterator[Cells]:
    """Spreadsheets quote a TSV's cells, scripts don't: a quote counts only where it makes sense."""
    numbered = enumerate(lines, 1)
    ahead: deque[tuple[int, str]] = deque()
    tabs, has_quoted_lines = 1, False

    def continued(taken: list[tuple[int, str]]) -> Iterator[str]:
        yield taken[0][1]
        while item := ahead.popleft() if ahead else next(numbered, None):
            taken.append(item)
            yield item[1]

    def are_whole_rows(taken: list[tuple[int, str]]) -> bool:
        return all(line.count("\t") >= tabs for _, line in taken if line.strip())

    while item := ahead.popleft() if ahead else next(numbered, None):
        number, line = item
        cells = line.rstrip("\r\n").split("\t") if line.strip("\r\n") else []
        if line.startswith('"') or '\t"' in line:
            taken = [item]
            try:
                quoted = next(csv.reader(continued(taken), delimiter="\t", strict=True))
            except csv.Error as error:
                if "end of data" in str(error) and not are_whole_rows(taken):
                    raise source.error(number, _BAD_QUOTE) from None
                ahead.extendleft(reversed(taken[1:]))
            else:
                # Whole rows between two stray quotes are not one text with line breaks.
                if len(taken) == 1 or has_quoted_lines or not are_whole_rows(taken):
                    cells = quoted
                    has_quoted_lines |= len(taken) > 1
                else:
                    ahead.extendleft(reversed(taken[1:]))
        if len(cells) > 1:
            tabs = len(cells) - 1 if number < _TITLE_LINES else min(tabs, len(cells) - 1)
        yield number, cells
