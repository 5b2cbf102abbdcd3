"""Parquet, folders of parts, and files that expand enormously."""

import datetime
import gzip
import json
import subprocess
import sys
import zipfile
from compression import zstd
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.reading import read_documents
from textcls.documents import Document
from textcls.errors import InputError
from textcls.inputs.labelled import CorpusWarning, read_labelled
from textcls.inputs.options import ReadOptions

COLUMNS = {
    "id": [1, 2, 3],
    "text": ["女排取胜", "两市上涨", "利率调整"],
    "label": ["体育", "财/经", "财/经"],
}
DOCUMENTS = [
    Document(text, id=id_, label=label) for id_, text, label in zip(*COLUMNS.values(), strict=True)
]
TABLE = pa.table(COLUMNS)


def typed(**types):
    return TABLE.cast(pa.schema((f.name, types.get(f.name, f.type)) for f in TABLE.schema))


WRITERS = {
    "pyarrow": lambda path: pq.write_table(TABLE, path, row_group_size=2),
    "polars": pl.DataFrame(COLUMNS).write_parquet,
    "pandas": pd.DataFrame(COLUMNS).astype({"label": "category", "id": float}).to_parquet,
    "impala": lambda path: pq.write_table(typed(text=pa.binary(), id=pa.decimal128(20)), path),
    "delta encoding": lambda path: pq.write_table(
        TABLE, path, use_dictionary=False, column_encoding={"text": "DELTA_BYTE_ARRAY"}
    ),
    "struct": lambda path: pq.write_table(pa.table({"row": TABLE.to_struct_array()}), path),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_parquet_under_any_name_and_packing(tmp_path, writer):
    WRITERS[writer](tmp_path / "a")
    (tmp_path / "b").write_bytes(gzip.compress((tmp_path / "a").read_bytes()))
    assert read_labelled([tmp_path / "a", tmp_path / "b"]) == DOCUMENTS * 2


def test_parquet_nulls_lists_and_copied_columns(tmp_path):
    columns = {
        "text": ["a", None, "c"],
        "labels": [["x"], ["x"], ["x", "y"]],
        "at": pa.array([1_000_001_001] * 3, pa.timestamp("ns")),
        "price": [Decimal("1.50"), None, None],
    }
    pq.write_table(pa.table(columns), tmp_path / "a")
    with pytest.warns(CorpusWarning) as reports:
        [document, several] = read_labelled(tmp_path / "a", ReadOptions(copy_columns="AT,price"))
    at = datetime.datetime(1970, 1, 1, 0, 0, 1, 1)
    assert document == Document("a", label="x", copied={"at": at, "price": Decimal("1.50")})
    assert [str(each.message)[-7:] for each in reports] == ["(row 2)"]
    assert several.label == ("x", "y")
    with pytest.raises(InputError, match=r'a: no column "body" .* among "text", "labels"'):
        read_labelled(tmp_path / "a", ReadOptions(text_column="body"))


def test_parquet_without_pyarrow_names_the_install_line(tmp_path):
    pq.write_table(TABLE, tmp_path / "a")
    script = """import sys; sys.modules["pyarrow"] = None
from textcls.inputs.labelled import read_labelled
read_labelled(sys.argv[1])"""
    run = subprocess.run([sys.executable, "-c", script, tmp_path / "a"], capture_output=True)
    assert b"needs pyarrow: pip install 'textcls[parquet]'" in run.stderr


def test_a_table_partitioned_by_its_label_and_a_day(tmp_path):
    table = TABLE.append_column("dt", pa.array(["01", "02", None]))
    pq.write_to_dataset(table, tmp_path, partition_cols=["dt", "label"])
    found = read_labelled(tmp_path, ReadOptions(copy_columns="dt"))
    assert [each.copied for each in found] == [{"dt": "01"}, {"dt": "02"}, None]
    assert read_labelled(tmp_path) == DOCUMENTS
    assert [each.label for each in read_documents(tmp_path, ReadOptions(label_column="dt"))] == [
        *("01", "02", None)
    ]


@pytest.mark.parametrize(
    "names",
    [
        ("dt=1/part-00000.json", "dt=2/part-00000.json", "dt=10/part-00000.json"),
        ("2027/01/000000_0", "2027/01/000001_0", "2027/02/000000_0"),
        ("day-1.jsonl", "day-2.jsonl", "day-10.jsonl"),
    ],
)
def test_parts_are_read_in_order_and_markers_are_not(tmp_path, names):
    rows = dict(zip(names, map(json.dumps, TABLE.to_pylist()), strict=True))
    for name, content in {**rows, "_temporary/0/a.json": "{", ".a.crc": "x"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    assert read_labelled(tmp_path) == DOCUMENTS
    (tmp_path / "_SUCCESS").write_text("{}")
    (tmp_path / "part-00009.json").touch()
    assert list(read_documents(tmp_path)) == DOCUMENTS
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(InputError, match="deleted rows"):
        read_labelled(tmp_path)


def packed_rows(open_packed):
    def write(path):
        with open_packed(path, "wb") as file:
            file.writelines([b"x\taaaaa\n" * 2**17] * 300)

    return write


def repeated_value(path, **options):
    column = pa.DictionaryArray.from_arrays(np.zeros(100_000, np.int32), ["a" * 2**20])
    pq.write_table(pa.table({"text": column}), path, compression="zstd", **options)


def workbook_of_spaces(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as book, book.open("a.xml", "w") as file:
        file.writelines([b" " * 2**20] * 300)


BOMBS = {
    "zstd": packed_rows(zstd.open),
    "gzip": packed_rows(gzip.open),
    "one long value": lambda path: repeated_value(path, store_schema=False),
    "one long category": repeated_value,
    "empty rows": lambda path: pq.write_table(pa.table({"text": pa.nulls(10**7)}), path),
    "workbook": workbook_of_spaces,
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", BOMBS)
def test_a_file_that_expands_enormously_is_refused_before_any_row(tmp_path, kind):
    BOMBS[kind](tmp_path / "a")
    script = """import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2 * 2**30,) * 2)
from textcls.inputs.formats import read_batches
next(read_batches(sys.argv[1]))"""
    run = subprocess.run([sys.executable, "-c", script, tmp_path / "a"], capture_output=True)
    assert b"expands to more than 500 times its size" in run.stderr


def test_such_a_file_is_refused_from_a_pipe_too(tmp_path):
    BOMBS["zstd"](tmp_path / "a")
    script = "from textcls.inputs.formats import read_batches; next(read_batches('-'))"
    content = (tmp_path / "a").read_bytes()
    run = subprocess.run([sys.executable, "-c", script], input=content, capture_output=True)
    assert b"standard input expands to more than 500 times" in run.stderr


def test_the_limit_on_expansion_can_be_raised(tmp_path):
    BOMBS["zstd"](tmp_path / "a")
    assert next(read_documents(tmp_path / "a", ReadOptions(format="lines", max_expansion=10**6)))
