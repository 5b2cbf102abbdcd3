"""What Python callers pass: lists, arrays, and pandas, Polars or Arrow tables and columns."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import narwhals.stable.v2 as narwhals
import numpy as np
lazy import pyarrow
lazy from scipy.sparse import issparse

from textcls.documents import Document
from textcls.errors import InputError, require_extra
from textcls.inputs.names import meaning_of
from textcls.inputs.records import to_documents
from textcls.kernels.arrays import Bool


def as_documents(items: object) -> Sequence[str | Document]:
    """Take strings, mappings, or a table: with the usual column names, or with only one column."""
    if isinstance(items, str | bytes | Mapping | Document):
        raise InputError("pass a list of documents, even for one")
    rows, columns = _rows(items)
    if len(columns) == 1 and columns[0] != "html" and not _is_title(columns[0]):
        rows = [row[columns[0]] for row in rows]
    return rows if set(map(type, rows)) <= {str, Document} else to_documents(rows)


def as_labels(items: object) -> list[Any]:
    """Take a column, or a table that has only one, and return plain Python values."""
    rows, columns = _rows(items)
    if len(columns) > 1:
        raise InputError(f"the labels have {len(columns):,} columns: pass one, or 0 and 1")
    values = [row[columns[0]] for row in rows] if columns else rows
    return [each.tolist() if isinstance(each, np.generic | np.ndarray) else each for each in values]


def as_flags(items: object) -> tuple[Bool, Sequence[Any]] | None:
    """Take a matrix or table with a column of 0 and 1 for each label. Also return the labels."""
    rows, columns = _rows(items.toarray() if issparse(items) else items)  # type: ignore[attr-defined]
    rows = [[row[name] for name in columns] for row in rows] if columns else rows
    widths = {len(row) if isinstance(row, list | tuple | np.ndarray) else 0 for row in rows}
    if len(widths) != 1 or (width := widths.pop()) < 2:
        return None
    if not all(isinstance(cell, Real | np.bool_) and cell in (0, 1) for r in rows for cell in r):
        return None
    return np.array(rows, np.bool_), columns or range(width)


def _is_title(name: object) -> bool:
    meaning = meaning_of(name)
    return meaning is not None and meaning.part == "title"


def _rows(items: Any) -> tuple[list[Any], Sequence[Any]]:
    """Return a table's rows and the keys of their cells, or a column's values and no keys."""
    if isinstance(items, list | tuple):
        return list(items), ()
    if isinstance(items, np.ndarray):
        return items.tolist(), range(items.shape[1]) if items.ndim == 2 else ()
    # Narwhals reads pandas and Polars without pyarrow, which their users may not have.
    frame = narwhals.from_native(items, pass_through=True, allow_series=True)
    if isinstance(frame, narwhals.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, narwhals.DataFrame):
        return frame.rows(named=True), frame.columns
    if isinstance(frame, narwhals.Series):
        return frame.to_list(), ()
    if hasattr(items, "__arrow_c_stream__") or hasattr(items, "__arrow_c_array__"):
        require_extra("pyarrow", "parquet", "Arrow data")
        is_stream = hasattr(items, "__arrow_c_stream__")
        column = pyarrow.chunked_array(items) if is_stream else pyarrow.array(items)
        return column.to_pylist(), getattr(column.type, "names", ())
    return list(items), ()
