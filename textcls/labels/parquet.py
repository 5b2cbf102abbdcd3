"""Label messages as Parquet, whose columns need one type each although JSON's have none."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from tempfile import TemporaryFile
from typing import IO, Any

import msgspec
lazy import pyarrow as pa
lazy import pyarrow.parquet as pq

from textcls.labels.columns import LabelColumns, as_text
from textcls.labels.message import LabelMessage

_GROUP_BYTES = 8 * 2**20


class ParquetLabels:
    """An id or a copied column takes the type of its values, or text if they have several."""

    def __init__(self, file: IO[bytes], columns: LabelColumns) -> None:
        self._file, self._columns = file, columns
        self._writer: Any = None
        self._held: list[Any] = []
        self._held_bytes = 0
        scores = pa.struct({"label": pa.string(), "confidence": pa.float64()})
        self._own_types = {
            **dict.fromkeys(("label", "reason", "truth", "model", "rule"), pa.string()),
            **dict.fromkeys(("confidence", "known"), pa.float64()),
            "truncated": pa.bool_(),
            "top_labels": pa.list_(scores),
            "terms": pa.list_(pa.string()),
        }
        if "labels" in columns.own:
            tags = pa.struct([*scores, pa.field("rule", pa.string())])
            self._own_types |= {"labels": pa.list_(tags), "truth": pa.list_(pa.string())}

    def write(self, messages: Sequence[LabelMessage]) -> None:
        columns = self._columns.of(messages)
        table = pa.table({name: self._array(name, values) for name, values in columns.items()})
        self._held.append(table)
        self._held_bytes += table.nbytes + 2**13  # what a table costs however small it is
        if self._held_bytes >= _GROUP_BYTES:
            self._write_group()

    def finish(self) -> None:
        if not (self._writer or self._held):
            self.write([])
        if self._held:
            self._write_group()
        self._writer.close()

    def _array(self, name: str, values: list[Any]) -> Any:
        if name in self._own_types and name in self._columns.own:
            return pa.array(msgspec.to_builtins(values), self._own_types[name])
        with suppress(pa.ArrowException, OverflowError):
            array = pa.array(values)
            if pa.types.is_decimal128(array.type):
                return array.cast(pa.decimal128(38, array.type.scale))
            if not (pa.types.is_nested(array.type) or isinstance(array, pa.ExtensionArray)):
                return array
        return _as_texts(values)

    def _write_group(self) -> None:
        schemas = [each.schema for each in [*filter(None, [self._writer]), *self._held]]
        schema = pa.schema(
            (name, _common_type({each.field(name).type for each in schemas}))
            for name in self._columns.names
        )
        if self._writer is None:
            self._writer = pq.ParquetWriter(self._file, schema, compression="zstd")
        elif schema != self._writer.schema:
            self._rewrite(schema)
        self._writer.write_table(pa.concat_tables(_cast(each, schema) for each in self._held))
        self._held, self._held_bytes = [], 0

    def _rewrite(self, schema: Any) -> None:
        """Start again with wider types, from the rows that were written so far."""
        self._writer.close()
        with TemporaryFile() as copy:
            self._file.seek(0)
            shutil.copyfileobj(self._file, copy)
            self._file.seek(0)
            self._file.truncate()
            self._writer = pq.ParquetWriter(self._file, schema, compression="zstd")
            earlier = pq.ParquetFile(copy)
            for index in range(earlier.num_row_groups):
                self._writer.write_table(_cast(earlier.read_row_group(index), schema))


def _common_type(types: set[Any]) -> Any:
    types -= {pa.null()}
    if types == {pa.int64(), pa.float64()}:
        return pa.float64()
    return types.pop() if len(types) == 1 else pa.string()


def _cast(table: Any, schema: Any) -> Any:
    def cast(column: Any, to: Any) -> Any:
        becomes_text = to == pa.string() != column.type
        return _as_texts(column.to_pylist()) if becomes_text else column.cast(to, safe=False)

    return pa.table(list(map(cast, table.columns, schema.types, strict=True)), schema=schema)


def _as_texts(values: list[Any]) -> Any:
    return pa.array([None if value is None else as_text(value) for value in values], pa.string())
