"""`predict -o` and `--bad-rows`."""

import csv
import json
import os
import pty
import subprocess
from contextlib import suppress
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.corpora import sample_rows, write_rows
from tests.servers.cli import PROGRAM
from textcls import load
from textcls.inputs.frames import as_documents

HEADLINE = "央行宣布降准，股市应声上涨"


def read_table(name):
    if name.endswith(".parquet"):
        return pq.read_table(name).to_pylist()
    with open(name, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file) if name.endswith(".csv") else map(json.loads, file))


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv", "out.parquet"])
def test_parts_give_the_labels_of_json_lines_in_order(textcls, model_file, name):
    samples = sample_rows("test")
    rows = [{"id": n, "text": samples[n % len(samples)]["text"]} for n in range(1000)]
    printed = textcls("predict", model_file, write_rows(Path("a.jsonl"), rows)).out
    expected = [json.loads(line) for line in printed.splitlines()]
    Path("parts").mkdir()
    for part in range(20):
        table = pa.Table.from_pylist(rows[50 * part : 50 * part + 50])
        pq.write_table(table, f"parts/part-{part}.parquet")

    outcome = textcls("predict", model_file, "parts", "a.jsonl", "-o", name)
    assert outcome == (0, "", f"Wrote 2,000 rows to {name}.\n")
    found = [(int(r["id"]), r["label"] or None, float(r["confidence"])) for r in read_table(name)]
    assert found == [(each["id"], each["label"], each["confidence"]) for each in expected] * 2
    of_frame = load(model_file).predict(as_documents(pl.DataFrame(rows)))
    assert all(
        each["label"] in (label, None) for each, label in zip(expected, of_frame, strict=True)
    )


def test_copied_columns_keep_their_types(textcls, model_file):
    table = pa.table(
        {"text": [HEADLINE], "URL": ["u"], "at": pa.array([5], pa.timestamp("us")), "label": [3]}
    )
    pq.write_table(table, "a.parquet")
    options = ("--copy-columns", "url,at,label", "--top-labels", 2, "--top-terms", 1)
    assert textcls("predict", model_file, "a.parquet", "-o", "b.parquet", *options).status == 0
    [row], [given] = read_table("b.parquet"), table.to_pylist()
    assert (row["url"], row["at"], row["input_label"]) == ("u", given["at"], 3)
    assert row["top_labels"][0]["label"] == row["label"] == "财经" and len(row["terms"]) == 1


def test_a_column_whose_type_changes_late_becomes_text(textcls, model_file, monkeypatch):
    monkeypatch.setattr("textcls.labels.parquet._GROUP_BYTES", 1)
    write_rows(Path("a.jsonl"), [{"id": 1, "text": HEADLINE, "n": 1, "x": True}])
    write_rows(Path("b.jsonl"), [{"id": "b", "text": HEADLINE, "n": 1.5, "x": {"k": []}}])
    textcls("predict", model_file, "a.jsonl", "b.jsonl", "-o", "c.parquet", "--copy-columns", "n,x")
    found = [(row["id"], row["n"], row["x"]) for row in read_table("c.parquet")]
    assert found == [("1", 1.0, "true"), ("b", 1.5, '{"k":[]}')]


def test_a_spreadsheet_runs_no_text(textcls, model_file):
    texts = ["=1+1", "@SUM(A1)", "-1", "@小明 你好", 'a,"b"\nc']
    write_rows(Path("a.jsonl"), [{"text": text} for text in texts])
    textcls("predict", model_file, "a.jsonl", "-o", "b.csv", "--copy-columns", "text")
    assert [row["text"] for row in read_table("b.csv")] == ["'=1+1", "'@SUM(A1)", *texts[2:]]


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_no_rows_give_an_empty_table(textcls, model_file, name):
    Path("a.jsonl").touch()
    assert textcls("predict", model_file, "a.jsonl", "-o", name).status == 0
    assert read_table(name) == []


def test_a_bad_row_is_set_aside_or_leaves_the_old_output(textcls, model_file):
    Path("a.jsonl").write_bytes(b'{"text": "a"}\n{"text": "\xff\n{"text": "c"}\n')
    Path("out.parquet").write_text("old")
    command = ("predict", model_file, "a.jsonl", "-o", "out.parquet", "--encoding", "utf-8")
    status, _, err = textcls(*command)
    assert status == 1 and "line 2" in err
    assert Path("out.parquet").read_text() == "old" and len(os.listdir()) == 2

    status, _, err = textcls(*command, "--bad-rows", "bad.jsonl")
    assert status == 0 and "Set 1 bad row aside in bad.jsonl" in err
    assert [row["id"] for row in read_table("out.parquet")] == [1, 3]
    [bad] = read_table("bad.jsonl")
    assert bad["error"].startswith("a.jsonl, line 2: not utf-8")
    assert bad["row"].encode(errors="surrogateescape") == b'{"text": "\xff'

    Path("a.jsonl").write_text("oops\n")
    assert textcls(*command, "--bad-rows", "bad.jsonl").status == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("a.jsonl", "-o", "a.jsonl"), "also uses it"),
        (("a.jsonl", "-o", "b.jsonl", "--bad-rows", "b.jsonl"), "also uses it"),
        ((".", "-o", "b.jsonl"), "part of the input"),
        (("a.jsonl", "-o", "b.txt"), ".parquet, .csv or .jsonl"),
        (("a.jsonl", "absent.csv"), "can't read absent.csv"),
    ],
)
def test_refusals_come_before_any_output(textcls, model_file, arguments, cause):
    write_rows(Path("a.jsonl"), [{"text": HEADLINE}])
    status, out, err = textcls("predict", model_file, *arguments)
    assert (status, out, os.listdir()) == (1, "", ["a.jsonl"]) and cause in err


def test_a_terminal_shows_progress(cli, model_file, test_file, tmp_path):
    screen, terminal = pty.openpty()
    command = [PROGRAM, "predict", model_file, test_file, "-o", tmp_path / "out.csv"]
    shown = b""
    with subprocess.Popen(command, env=cli.environment({"TERM": "xterm"}), stderr=terminal):
        os.close(terminal)
        with open(screen, "rb", buffering=0) as file, suppress(OSError):  # raised once it closes
            while piece := file.read(4096):
                shown += piece
    assert b"100%" in shown and b"Wrote" in shown
