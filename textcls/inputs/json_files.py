"""JSON Lines, and JSON arrays or runs of indented objects."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from operator import methodcaller
from typing import Any

from textcls.documents import MAX_MESSAGE_BYTES, Document, kind_of
from textcls.errors import InputError, quote_all
from textcls.files.source import Source
from textcls.inputs.columns import is_document
from textcls.inputs.messages import parse_json
from textcls.inputs.names import CONTENT, meaning_of
from textcls.inputs.options import Reading
from textcls.inputs.records import embedded, pick
from textcls.inputs.rows import BadRow, Batch, RowReader, in_groups, read_rows

_FIRST_ROWS = 100
_PANDAS_KEYS = {"data", "columns", "index", "schema"}
_BETWEEN_VALUES = re.compile(r"[\s,\ufeff]*")


def read_json_lines(source: Source, options: Reading) -> Iterator[Batch]:
    reader = RowReader(options)
    for numbers, block in source.blocks():
        parse = methodcaller("decode_lines", block)
        documents = reader.decoder.quickly(parse) if reader.reads_plainly else None
        if documents is not None and len(documents) == len(numbers):
            yield Batch(numbers, documents)
        else:
            yield from _read_values(source, reader, [*_parse_lines(source, numbers, block)])


def read_json(source: Source, options: Reading) -> Iterator[Batch]:
    reader = RowReader(options)
    for group in in_groups(_parse_values(source), source.ends_block):
        yield from _read_values(source, reader, group)


def _read_values(source: Source, reader: RowReader, rows: list[tuple[int, Any]]) -> Iterator[Batch]:
    if len(rows) == 1 and not reader.keys and (table := _unfold(rows[0][1], reader.options)):
        rows = [(rows[0][0], value) for value in table]
    rows = [(line, _decoded_again(value)) for line, value in rows]
    # Look at several rows together, since the very first may lack a key.
    first = [value for _, value in rows[:_FIRST_ROWS] if isinstance(value, dict)]
    if first and not reader.keys:
        try:
            reader.begin([*dict.fromkeys(chain.from_iterable(first))], first)
        except InputError as error:
            raise source.error(rows[0][0], error) from None
    return read_rows(rows, lambda value: _document(reader, value), source.error)


def _unfold(value: Any, options: Reading) -> list[Any] | None:
    """Return the rows of a file that is one object, in any of the shapes of pandas' to_json."""
    if not isinstance(value, dict) or not value:
        return None
    if any(isinstance(pick(value, options.column_for(part) or ""), str) for part in CONTENT):
        return None
    cells = list(value.values())
    if isinstance(data := value.get("data"), list) and value.keys() <= _PANDAS_KEYS:
        if isinstance(names := value.get("columns"), list):
            keys = list(map(str, names))
            return [dict(zip(keys, r, strict=False)) if isinstance(r, list) else r for r in data]
        return data
    if all(isinstance(cell, dict) for cell in cells):
        if all(map(str.isdecimal, value)) and any(map(is_document, cells)):
            return cells
        if all(cell.keys() == cells[0].keys() for cell in cells) and not is_document(cells[0]):
            return [{name: value[name][row] for name in value} for row in cells[0]]
    if all(isinstance(cell, list) and len(cell) == len(cells[0]) for cell in cells):
        if len(cells) == 1 and any(map(is_document, cells[0])):
            return list(cells[0])
        return [dict(zip(value, row, strict=True)) for row in zip(*cells, strict=True)]
    return None


def _decoded_again(value: Any) -> Any:
    """Undo the work of a producer that encoded its JSON twice."""
    return inner if isinstance(value, str) and is_document(inner := embedded(value)) else value


def _document(reader: RowReader, value: Any) -> Document:
    if isinstance(value, str):
        return Document(value)
    if not isinstance(value, dict):
        raise InputError(f"a row must be a JSON object, not {kind_of(value)}")
    document = reader.document(value)
    if not reader.options.needs_text:
        return document
    names = [reader.names[part] for part in CONTENT if part in reader.names]
    others = (meaning.part for meaning in map(meaning_of, value) if meaning)
    if not any(name in value or pick(value, name) is not None for name in names) and (
        reader.options.text_column or "text" not in others
    ):
        raise InputError(f"the row has no {quote_all(names)}, only {quote_all(list(value))}")
    return document


def _parse_lines(source: Source, numbers: range, block: bytes) -> Iterator[tuple[int, Any]]:
    for number, line in zip(numbers, block.split(b"\n"), strict=False):
        if text := source.decode(line).strip().removeprefix("\ufeff"):
            try:
                if fault := source.fault_in(text):
                    raise InputError(fault)
                yield number, parse_json(text.removesuffix(","))
            except InputError as error:
                yield number, BadRow(error, text)


def _parse_values(source: Source) -> Iterator[tuple[int, Any]]:
    """Yield the items of an array, or values that follow each other, without holding the file."""
    scanner = json.JSONDecoder(strict=False)
    pieces = source.texts()
    text, place, line, in_array = "", 0, 1, False
    while True:
        gap = _BETWEEN_VALUES.match(text, place)
        assert gap is not None
        line += gap[0].count("\n")
        place = gap.end()
        if text.startswith("]" if in_array else "[", place):
            in_array, place = not in_array, place + 1
            continue
        try:
            end = scanner.raw_decode(text, place)[1]
        except json.JSONDecodeError as error:
            piece = next(pieces, None) if len(text) - place < MAX_MESSAGE_BYTES else None
            if piece is not None:
                text, place = text[place:] + piece, 0
                continue
            if place == len(text) and not in_array:
                return
            problem = "the file is cut short" if error.pos == len(text) else error.msg
            line += text.count("\n", place, error.pos)
            raise source.error(line, f"not valid JSON: {problem.removesuffix(' at')}") from None
        except RecursionError, ValueError:
            raise source.error(line, "the JSON is nested too deeply, or too long") from None
        yield line, parse_json(text[place:end])
        line += text.count("\n", place, end)
        place = end
