"""Parquet files, a few rows at a time and only the columns that are needed."""

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from itertools import islice
from tempfile import TemporaryFile
from typing import IO, Any

lazy import pyarrow as pa

from textcls.errors import InputError, located, require_extra
from textcls.files import OpenFile
from textcls.inputs.columns import column_of, match_names
from textcls.inputs.messages import split_names
from textcls.inputs.names import CONTENT, meaning_of
from textcls.inputs.options import Reading
from textcls.inputs.parquet_chunks import open_parquet, read_chunks
from textcls.inputs.rows import Batch, Record, RowReader, read_rows

_FIRST_ROWS = 100


def read_parquet(source: OpenFile, options: Reading) -> Iterator[Batch]:
    require_extra("pyarrow", "parquet", f"{source.name} is a Parquet file, which")
    with ExitStack() as stack:
        file: IO[bytes] | None = source.seekable
        if file is None:  # Parquet's index stands at its end.
            file = stack.enter_context(TemporaryFile())
            file.writelines(source.raw())
        try:
            yield from _read(file, source.name, options)
        except (pa.ArrowException, OSError, UnicodeDecodeError, OverflowError) as error:
            raise InputError(f"{source.name}: not Parquet that can be read ({error})") from None


def _read(file: IO[bytes], name: str, options: Reading) -> Iterator[Batch]:
    def error(row: int, problem: object) -> InputError:
        return InputError(f"{name}, row {row}: {problem}")

    table, reader, done = open_parquet(file), RowReader(options), 0
    header = table.schema_arrow.names
    with located(name):
        wanted = _wanted(header, options)
    for chunk in read_chunks(file, table, wanted, name, options.max_expansion):
        columns = dict(zip(chunk.column_names, map(_values, chunk.columns), strict=True))
        if not done:
            with located(name):
                reader.begin_table(header, [*islice(_records(columns), _FIRST_ROWS)])
        rows = range(done + 1, done + len(chunk) + 1)
        done += len(chunk)
        is_plain = reader.reads_plainly and _is_plain(columns, reader)
        documents = reader.decoder.from_columns(columns) if is_plain else None
        one_by_one = read_rows(zip(rows, _records(columns), strict=True), reader.document, error)
        for batch in [Batch(rows, documents)] if documents else one_by_one:
            yield batch._replace(unit="row", progress=done / table.metadata.num_rows)


def _wanted(header: list[str], options: Reading) -> list[str]:
    """Choose the columns to read. Without a text or label among them, any may hold it."""
    names = match_names(header, options, {})
    given = [*names.values(), *split_names(options.copy_columns)]
    lacks_text = not (names.keys() & {"text", "html"} or options.title_column)
    lacks_label = options.labelled and "label" not in names
    if lacks_text or lacks_label or options.flag_columns or options.copies_all:
        return header
    roots = {column_of(name, header) for name in given}
    return [name for name in header if name in roots or meaning_of(name)]


def _is_plain(columns: dict[str, list[Any]], reader: RowReader) -> bool:
    """Whether texts are strings, and ids and labels are strings or whole numbers."""
    return all(
        set(map(type, columns.get(name, ()))) <= {str, type(None), str if part in CONTENT else int}
        for part, name in reader.names.items()
    )


def _records(columns: dict[str, list[Any]]) -> Iterator[Record]:
    return (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))


def _values(column: Any) -> list[Any]:
    if pa.types.is_binary(column.type):  # Hive and Impala don't mark their strings.
        with suppress(pa.ArrowInvalid):
            column = column.cast(pa.string())
    elif pa.types.is_timestamp(column.type):  # Python's times end at microseconds.
        column = column.cast(pa.timestamp("us", column.type.tz), safe=False)
    maps = "lossy" if pa.types.is_nested(column.type) else None  # Asking for it is 8 times slower.
    values: list[Any] = column.to_pylist(maps_as_pydicts=maps)
    return values
