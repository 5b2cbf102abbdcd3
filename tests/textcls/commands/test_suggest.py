import csv
import json

import openpyxl
import pytest

from tests.corpora import sample_rows, write_rows
from textcls.inputs.formats import read_batches
from textcls.model.file import read_model

ROWS = sample_rows("test")
TRUTH = {row["id"]: row["label"] for row in ROWS}
AWKWARD = ["=cmd()", "+1", "-2", "@SUM(A1)", " =1", '"a", b;\r\nc', "_x0041_ \x1b[2J", "#N/A", "😀"]
AWKWARD_IDS = ["007", "123456789012345678", "1e5", "2024-01-02", "=A1", "7", "a", "b", "c"]


@pytest.fixture
def pool(tmp_path):
    rows = [{name: row[name] for name in ("id", "title", "text")} for row in ROWS]
    return write_rows(tmp_path / "pool.jsonl", rows)


def parsed(outcome):
    assert outcome.status == 0, outcome.err
    return [json.loads(line) for line in outcome.out.splitlines()]


def read(path):
    return [document for batch in read_batches(path) for document in batch.documents]


def fill_in(path, label_of):
    if path.suffix == ".xlsx":
        book = openpyxl.load_workbook(path)
        for id_, label, *_ in book.active.iter_rows(min_row=2):
            label.value = label_of(id_.value)
        return book.save(path)
    with path.open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows([header, *([r[0], label_of(r[0]), *r[2:]] for r in rows)])


def test_it_prints_rows_with_their_ids_or_numbers(textcls, model_file, pool, tmp_path):
    rows = parsed(textcls("suggest", model_file, pool, "--count", 7))
    assert len({row["id"] for row in rows} & TRUTH.keys()) == 7
    assert rows[0].keys() == {"id", "predicted", "confidence", "title", "text"}

    texts = [row["text"] for row in ROWS]
    bare = write_rows(tmp_path / "bare.jsonl", [{"text": text} for text in ["", *texts]])
    outcome = textcls("suggest", model_file, bare, "--count", 7)
    assert all(texts[row["id"] - 2] == row["text"] for row in parsed(outcome))
    assert "Left out 1 row: empty" in outcome.err


@pytest.mark.parametrize("name", ["sheet.xlsx", "sheet.csv"])
def test_a_filled_sheet_trains_and_is_not_suggested_again(
    textcls, model_file, pool, tmp_path, name
):
    assert textcls("suggest", model_file, pool, "--count", 60, "-o", name).status == 0
    unfilled = textcls("train", name, "-o", "new.model", "--preset", "fast")
    assert unfilled.status == 1 and "without a label" in unfilled.err

    fill_in(tmp_path / name, TRUTH.get)
    assert textcls("train", name, "-o", "new.model", "--preset", "fast").status == 0
    assert read_model(tmp_path / "new.model").profile.documents == 60
    again = parsed(textcls("suggest", model_file, pool, "--count", 60, "--labelled", name))
    assert len(again) == 60
    assert not {row["id"] for row in again} & {document.id for document in read(name)}

    filled = (tmp_path / name).read_bytes()
    assert "exists" in textcls("suggest", model_file, pool, "-o", name).err
    assert (tmp_path / name).read_bytes() == filled


@pytest.mark.parametrize("name", ["sheet.xlsx", "sheet.csv", "rows.jsonl"])
def test_text_stays_text_and_comes_back(textcls, model_file, tmp_path, name):
    rows = [
        {"id": id_, "title": start, "text": start + row["text"], "source": "=B2"}
        for id_, start, row in zip(AWKWARD_IDS, AWKWARD, ROWS, strict=False)
    ]
    pool = write_rows(tmp_path / "pool.jsonl", rows)
    assert textcls("suggest", model_file, pool, "-o", name, "--copy-columns", "source").status == 0
    back = {(d.id, d.title, d.text) for d in read(name)}
    assert back == {(row["id"], row["title"], row["text"]) for row in rows}
    assert {document.label for document in read(name)} == {None}

    if name == "sheet.xlsx":
        cells = [cell for row in openpyxl.load_workbook(name).active for cell in row if cell.value]
        assert {cell.data_type for cell in cells} == {"s"}
        assert "=B2" in [cell.value for cell in cells]
    elif name == "sheet.csv":
        assert (tmp_path / name).read_bytes().startswith(b"\xef\xbb\xbf")
        with open(name, encoding="utf-8-sig", newline="") as file:
            cells = {cell for row in csv.reader(file) for cell in row}
        assert not any(cell.lstrip(" ").startswith(tuple("=+-@")) for cell in cells)
        assert {"\t007", "\t123456789012345678", "\t1e5", "\t2024-01-02", "7"} <= cells


def test_a_text_too_long_for_a_cell_is_not_cut(textcls, model_file, tmp_path):
    long = ROWS[0]["text"] * 1000
    pool = write_rows(tmp_path / "pool.jsonl", [{"text": long}, {"text": ROWS[1]["text"]}])
    assert "1 row: too long" in textcls("suggest", model_file, pool, "-o", "sheet.xlsx").err
    assert [document.text for document in read("sheet.xlsx")] == [ROWS[1]["text"]]
    assert long in [row["text"] for row in parsed(textcls("suggest", model_file, pool))]


def test_mistakes_get_a_plain_answer(textcls, model_file, pool, test_file):
    assert "end the name" in textcls("suggest", model_file, pool, "-o", "sheet.doc").err
    outcome = textcls("suggest", model_file, test_file)
    assert outcome.status == 1 and f"{len(ROWS)} rows: labelled already" in outcome.err
