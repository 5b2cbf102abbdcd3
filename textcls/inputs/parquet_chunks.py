"""A Parquet file's rows in chunks of a modest size, however far the file expands."""

import os
from collections.abc import Iterator
from itertools import accumulate
from typing import IO, Any

lazy import pyarrow as pa
lazy import pyarrow.compute as pc
lazy import pyarrow.parquet as pq

from textcls.files.unpacking import check_expansion, most_unpacked

_CHUNK_ROWS = 4096
_CHUNK_BYTES = 2**20
_LARGEST_CHUNK = 64 * 2**20  # if every row were to hold the longest value
_VALUE_BYTES = 32  # what a value costs beside its text, so that empty rows count too


def open_parquet(file: IO[bytes], **options: Any) -> Any:
    """Without these settings, a whole row group is held in memory."""
    return pq.ParquetFile(file, buffer_size=_CHUNK_BYTES, pre_buffer=False, **options)


def read_chunks(
    file: IO[bytes], table: Any, columns: list[str], name: str, max_expansion: int
) -> Iterator[Any]:
    """Return record batches, after refusing a file that expands enormously."""
    size = file.seek(0, os.SEEK_END)
    groups = [table.metadata.row_group(index) for index in range(table.num_row_groups)]
    prefixes = tuple(f"{column}." for column in columns)
    leaves = [n for n, leaf in enumerate(table.schema) if f"{leaf.path}.".startswith(prefixes)]
    stored = [sum(_stored_bytes(group.column(leaf)) for leaf in leaves) for group in groups]
    check_expansion(name, size, sum(stored), max_expansion)

    # A value may be stored once however often it occurs, so those sizes are only the least.
    longest = [_longest_row(file, table, index, leaves) for index in range(len(groups))]

    def chunks() -> Iterator[Any]:
        for index, group in enumerate(groups):
            usual = _CHUNK_BYTES * group.num_rows // max(stored[index], 1)
            rows = min(_CHUNK_ROWS, usual, _LARGEST_CHUNK // max(longest[index], 1))
            yield from table.iter_batches(max(rows, 1), [index], columns, use_threads=False)

    most = sum(group.num_rows * length for group, length in zip(groups, longest, strict=True))
    if most > most_unpacked(size, max_expansion):
        for total in accumulate(map(_row_bytes, chunks())):
            check_expansion(name, size, total, max_expansion)
    return chunks()


def _stored_bytes(column: Any) -> int:
    return int(column.total_uncompressed_size + _VALUE_BYTES * column.num_values)


def _longest_row(file: IO[bytes], table: Any, group: int, leaves: list[int]) -> int:
    """Bound the bytes that a row can take from values that are stored only once."""
    columns = [table.metadata.row_group(group).column(leaf) for leaf in leaves]
    # This encoding repeats the beginning of the value before, so a value is at most a page long.
    deltas = [c.total_uncompressed_size for c in columns if "DELTA_BYTE_ARRAY" in c.encodings]
    longest = sum(min(size, _CHUNK_BYTES) for size in deltas)
    paths = [c.path_in_schema for c in columns if c.has_dictionary_page and c.num_values]
    if paths:
        coded = open_parquet(file, metadata=table.metadata, read_dictionary=paths)
        first = next(coded.iter_batches(1, [group], paths))  # It comes with whole dictionaries.
        longest += sum(map(_longest_entry, first.columns))
    return int(longest)


def _longest_entry(array: Any) -> int:
    if pa.types.is_dictionary(array.type):
        return int(pc.max(pc.binary_length(array.dictionary)).as_py() or 0)
    if pa.types.is_struct(array.type):
        return sum(map(_longest_entry, array.flatten()))
    return _longest_entry(array.values) if hasattr(array, "values") else 0


def _row_bytes(chunk: Any) -> int:
    """Categorical columns stay coded in Arrow, but not in Python."""
    return sum(
        (column.dictionary_decode() if pa.types.is_dictionary(column.type) else column).nbytes
        for column in chunk.columns
    )
