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
from textcls.inputs.names import CONTENT, meaning_of
from textcls.inputs.records import RecordDecoder, to_documents
from textcls.kernels.arrays import Bool

type Columns = dict[Any, list[Any]]

_ONE_DOCUMENT = str, bytes, Mapping, Document


def as_documents(items: object) -> Sequence[str | Document]:
    """Take strings, mappings, or a table: with the usual column names, or with only one column."""
    if isinstance(items, _ONE_DOCUMENT):
        raise InputError("pass a list of documents, even for one")
    values = _values(items)
    if isinstance(values, dict):
        name, *others = values
        if others or name == "html" or _is_title(name):
            return _table_documents(values)
        values = values[name]
    return values if set(map(type, values)) <= {str, Document} else to_documents(values)


def as_labels(items: object) -> list[Any]:
    """Take a column, or a table that has only one, and return plain Python values."""
    values = _values(items)
    if isinstance(values, dict):
        if len(values) > 1:
            raise InputError(f"the labels have {len(values):,} columns: pass one, or 0 and 1")
        (values,) = values.values()
    return [each.tolist() if isinstance(each, np.generic | np.ndarray) else each for each in values]


def as_flags(items: object) -> tuple[Bool, Sequence[Any]] | None:
    """Take a matrix or table with a column of 0 and 1 for each label. Also return the labels."""
    values = _values(items.toarray() if issparse(items) else items)  # type: ignore[attr-defined]
    rows = list(zip(*values.values(), strict=True)) if isinstance(values, dict) else values
    widths = {len(row) if isinstance(row, list | tuple | np.ndarray) else 0 for row in rows}
    if len(widths) != 1 or (width := widths.pop()) < 2:
        return None
    if not all(isinstance(cell, Real | np.bool_) and cell in (0, 1) for r in rows for cell in r):
        return None
    return np.array(rows, np.bool_), list(values) if isinstance(values, dict) else range(width)


def _table_documents(columns: Columns) -> list[Document]:
    """Decode a column at a time where the texts are all strings, and else row by row."""
    parts = {name: meaning.part for name in columns if (meaning := meaning_of(name))}
    kinds = {type(cell) for name in parts if parts[name] in CONTENT for cell in columns[name]}
    is_plain = kinds == {str} and "text" in parts.values() and "html" not in columns
    if is_plain and (documents := RecordDecoder({}).from_columns(columns)):
        return documents
    rows = zip(*columns.values(), strict=True)
    return to_documents(dict(zip(columns, row, strict=True)) for row in rows)


def _is_title(name: object) -> bool:
    meaning = meaning_of(name)
    return meaning is not None and meaning.part == "title"


def _values(items: Any) -> list[Any] | Columns:
    """Return a column's values, or those of each column of a table."""
    if isinstance(items, (list, tuple)):
        return list(items)
    if isinstance(items, np.ndarray):
        is_table = items.ndim == 2 and items.shape[1]
        return dict(enumerate(items.T.tolist())) if is_table else list(items.tolist())
    # Narwhals reads pandas and Polars without pyarrow, which their users may not have.
    frame = narwhals.from_native(items, pass_through=True, allow_series=True)
    if isinstance(frame, narwhals.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, narwhals.DataFrame):
        return frame.to_dict(as_series=False) or []
    if isinstance(frame, narwhals.Series):
        return frame.to_list()
    if hasattr(items, "__arrow_c_stream__") or hasattr(items, "__arrow_c_array__"):
        require_extra("pyarrow", "parquet", "Arrow data")
        is_stream = hasattr(items, "__arrow_c_stream__")
        column = pyarrow.chunked_array(items) if is_stream else pyarrow.array(items)
        if names := getattr(column.type, "names", ()):
            return dict(zip(names, (each.to_pylist() for each in column.flatten()), strict=True))
        return list(column.to_pylist())
    return list(items)
