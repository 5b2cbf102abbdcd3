"""JSON Lines, and JSON arrays or runs of indented objects."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from operator import methodcaller
from typing import Any

from textcls.documents import MAX_MESSAGE_BYTES, Document, kind_of
from textcls.errors import InputError, quote_all
from textcls.files import Source
from textcls.inputs.columns import (
    check_for_unread_text,
    check_names,
    find_name,
    fixed_names,
    match_names,
)
from textcls.inputs.messages import parse_json
from textcls.inputs.names import CONTENT, meaning_of
from textcls.inputs.options import ReadOptions
from textcls.inputs.records import RecordDecoder, pick
from textcls.inputs.rows import Batch, Row, in_batches, make_row

_FIRST_ROWS = 100
_MAX_KEYS = 200  # beyond this, keys are data and not a schema
_BETWEEN_VALUES = re.compile(r"[\s,\ufeff]*")


def read_json_lines(source: Source, options: ReadOptions, labelled: bool) -> Iterator[Batch]:
    records = _Records(source, options, labelled)
    for numbers, block in source.blocks():
        documents = records.decoder.quickly(methodcaller("decode_lines", block))
        if documents is not None and len(documents) == len(numbers):
            yield Batch(numbers, documents)
        else:
            yield from in_batches(records.rows(_parse_lines(source, numbers, block)))


def read_json(source: Source, options: ReadOptions, labelled: bool) -> Iterator[Batch]:
    return in_batches(_Records(source, options, labelled).rows(_parse_values(source)))


class _Records:
    """Learns a file's keys as they appear. The label and the id keep their first keys."""

    def __init__(self, source: Source, options: ReadOptions, labelled: bool) -> None:
        self._source, self._options, self._labelled = source, options, labelled
        self._has_begun = False
        self._keys: dict[str, None] = {}
        self._names: dict[str, str] = {}
        self.decoder = RecordDecoder({})

    def rows(self, values: Iterator[tuple[int, Any]]) -> Iterator[Row]:
        if not self._has_begun:
            self._has_begun = True
            values = self._learn_from_first(values)
        for line, value in values:
            try:
                yield self._row(line, value)
            except InputError as error:
                raise self._source.error(line, error) from None

    def _row(self, line: int, value: Any) -> Row:
        if isinstance(value, str):
            return line, Document(value), None
        if not isinstance(value, dict):
            raise InputError(f"a row must be a JSON object, not {kind_of(value)}")
        if not value.keys() <= self._keys.keys():
            self._learn(value)
        names = [self._names[part] for part in CONTENT if part in self._names]
        others = (meaning.part for meaning in map(meaning_of, value) if meaning)
        if not any(name in value or pick(value, name) is not None for name in names) and (
            self._options.text_column or "text" not in others
        ):
            raise InputError(f"the row has no {quote_all(names)}, only {quote_all(list(value))}")
        return make_row(line, value, self.decoder, labelled=self._labelled)

    def _learn_from_first(self, values: Iterator[tuple[int, Any]]) -> Iterator[tuple[int, Any]]:
        """Look at several rows together, since the very first may lack a key."""
        first: list[tuple[int, Any]] = []
        failure = None
        try:
            for item in islice(values, _FIRST_ROWS):
                first.append(item)
        except InputError as error:
            failure = error
        records = [value for _, value in first if isinstance(value, dict)]
        if records:
            try:
                self._learn(chain.from_iterable(records))
                check_names(self._names, list(self._keys), self._options, labelled=False)
                check_for_unread_text(self._names, records, self._options)
            except InputError as error:
                raise self._source.error(first[0][0], error) from None
        yield from first
        if failure:
            raise failure
        yield from values

    def _learn(self, keys: Iterable[str]) -> None:
        names = list(dict.fromkeys(chain(self._keys, keys)))
        self._names = match_names(names, self._options, labelled=self._labelled, known=self._names)
        copied = tuple(find_name(name, names) or name for name in self._options.copied_names)
        self.decoder = RecordDecoder(fixed_names(self._names, self._options), copied, cells=True)
        if len(self._keys) < _MAX_KEYS:
            self._keys = dict.fromkeys(names)


def _parse_lines(source: Source, numbers: range, block: bytes) -> Iterator[tuple[int, Any]]:
    for number, line in zip(numbers, block.split(b"\n"), strict=False):
        text = source.decode(line, number).strip().removeprefix("\ufeff")
        if text:
            try:
                value = parse_json(text.removesuffix(","))
            except InputError as error:
                raise source.error(number, error) from None
            yield number, value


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
