import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import textcls
from textcls.documents import Document, Role, to_label
from textcls.errors import InputError
from textcls.inputs.frames import as_documents, as_labels


class Stream:
    """A table of a library that offers nothing but the Arrow PyCapsule interface."""

    def __init__(self, columns):
        self.__arrow_c_stream__ = pa.table(columns).__arrow_c_stream__


TABLES = [pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table, pa.record_batch, Stream]
COLUMNS = [
    *(list, iter, np.array, pd.Series, pl.Series, pa.array, pd.Categorical),
    lambda values: pa.chunked_array([values[:1], values[1:]]),
    lambda values: pa.array(values).dictionary_encode(),
    lambda values: np.array(values)[:, None],
    lambda values: pd.Series(values).to_frame(),
    *(lambda values, table=table: table({"any name": values}) for table in TABLES),
]


@pytest.mark.parametrize("table", TABLES)
def test_a_table_is_read_by_its_column_names(table):
    columns = {"n": [1, 2], "标题": ["降准", None], "content": ["股市", "进球"]}
    assert as_documents(table(columns)) == [Document("股市", "降准"), Document("进球")]
    assert as_documents(table({"title": ["降准"]})) == [Document(title="降准")]
    assert as_documents(table({"html": ["<p>a"]})) == [Document(blocks=((Role.BODY, "a"),))]
    with pytest.raises(InputError, match="the labels have 3 columns"):
        as_labels(table(columns))


@pytest.mark.parametrize("column", COLUMNS)
def test_one_column_is_the_texts_or_the_labels(column):
    assert as_documents(column(["股市", "进球"])) == ["股市", "进球"]
    assert [(type(label), label) for label in as_labels(column([10, 2]))] == [(int, 10), (int, 2)]


def test_the_nulls_of_pandas_are_missing_values():
    frame = pd.DataFrame({"text": ["股市", None], "title": [None, "降准"]}, dtype="string")
    assert as_documents(frame) == [Document("股市"), Document(title="降准")]
    assert [*map(to_label, as_labels(frame["title"]))] == [None, "降准"]


@pytest.mark.slow
def test_polars_and_pandas_need_no_pyarrow():
    script = """import sys; sys.modules["pyarrow"] = None
import pandas, polars
from textcls.inputs.frames import as_documents
print(*(as_documents(library.DataFrame({"text": ["a"]})) for library in (pandas, polars)))"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "['a'] ['a']\n"


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table])
def test_the_estimator_takes_tables(table):
    texts, labels = ["主队进球获胜", "股市银行上涨"] * 5, ["体育", "财经"] * 5
    classifier = textcls.TextClassifier(preset="fast").fit(
        table({"text": texts}), table({"y": labels})
    )
    assert classifier.predict(table({"text": ["股市"]})).tolist() == ["财经"]
    assert classifier.score(pa.array(["进球", "股市"]), ["体育 ", "财经 "]) == 1


@pytest.mark.parametrize(
    "columns",
    [
        {"id": [1, 2], "title": ["降准", ""], "content": ["央行宣布", "球队夺冠"]},
        {"title": ["降准", "夺冠"], "text": ["央行宣布", " "], "summary": ["摘要", "球队夺冠"]},
        {"text": ["央行宣布", None], "title": ["降准", "夺冠"], "label": ["a", "b"]},
        {"text": ["央行宣布", ""], "html": ["", "<p>球队夺冠</p>"]},
        {"title": ["降准"], "写了什么": ["央行今天宣布，下调存款准备金率。"]},
    ],
)
@pytest.mark.filterwarnings("ignore:.*may be the body")
def test_a_table_gives_the_documents_of_its_rows(columns):
    table = pl.DataFrame(columns)
    assert as_documents(table) == as_documents(table.to_dicts())
