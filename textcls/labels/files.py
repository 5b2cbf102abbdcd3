"""Label messages as a file: JSON Lines as they are, or a table with a column for each field."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, Any, Protocol

import msgspec

from textcls.errors import ConfigError, require_extra
from textcls.labels.columns import LabelColumns, as_text
from textcls.labels.message import LabelMessage
lazy from textcls.labels.parquet import ParquetLabels

# What a spreadsheet would run. Plain texts such as "-1" and "@name hello" can call nothing.
_FORMULA = re.compile(r"\s*(=|[-+@].*[(|!])", re.DOTALL)


class LabelWriter(Protocol):
    def write(self, messages: Sequence[LabelMessage]) -> None: ...

    def finish(self) -> None: ...


class JsonLinesLabels:
    def __init__(self, file: IO[bytes], _columns: LabelColumns | None = None) -> None:
        self._file, self._encoder = file, msgspec.json.Encoder()

    def write(self, messages: Sequence[LabelMessage]) -> None:
        self._file.write(self._encoder.encode_lines(messages))
        self._file.flush()

    def finish(self) -> None:
        pass


class CsvLabels:
    """For spreadsheets: Excel reads UTF-8 only after a BOM."""

    def __init__(self, file: IO[bytes], columns: LabelColumns) -> None:
        self._file, self._columns = file, columns
        self._write_rows([columns.names], "utf-8-sig")

    def write(self, messages: Sequence[LabelMessage]) -> None:
        columns = [map(_cell, values) for values in self._columns.of(messages).values()]
        self._write_rows(zip(*columns, strict=True), "utf-8")

    def finish(self) -> None:
        pass

    def _write_rows(self, rows: Any, encoding: str) -> None:
        text = io.StringIO()
        csv.writer(text).writerows(rows)
        self._file.write(text.getvalue().encode(encoding))


def _cell(value: object) -> object:
    if value is None or isinstance(value, int | float):
        return value
    text = as_text(value)
    return f"'{text}" if _FORMULA.match(text) else text


def writer_for(path: Path) -> Callable[[IO[bytes], LabelColumns], LabelWriter]:
    match path.suffix.lower():
        case ".jsonl" | ".ndjson":
            return JsonLinesLabels
        case ".csv":
            return CsvLabels
        case ".parquet":
            require_extra("pyarrow", "parquet", "writing Parquet")
            return ParquetLabels
    raise ConfigError(f"can't tell the format of {path}: end its name in .parquet, .csv or .jsonl")
