import csv
import io
import json
import os
from pathlib import Path

import pytest

from tests.corpora import sample_rows, write_rows
from tests.vectors import as_binary, sample_vectors
from textcls.model.file import read_model

ROWS = sample_rows("train")[:90]
FAST = ("--preset", "fast")


def save_csv(path, rows, encoding):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    Path(path).write_bytes(text.getvalue().encode(encoding))


def test_says_what_it_chose_and_writes_it_as_a_config(textcls, tmp_path):
    data = write_rows(tmp_path / "a.jsonl", [*ROWS, {"text": "没有类别"}])
    status, out, err = textcls("train", data, "-o", "a", *FAST, "--write-config", "a.toml")
    model = read_model("a")
    assert status == 0 and "and 1 without a label" in err and "left out" not in err
    assert "Read 90 documents in 6 classes" in err and model.version in out
    assert model.profile.notes and all(note in out for note in model.profile.notes)

    assert textcls("train", data, "-o", "b", "--config", "a.toml").status == 0
    assert read_model("b").config == model.config


def test_the_same_model_however_the_file_was_saved(textcls, tmp_path):
    table = [("标题", "正文", "类别"), *((r["title"], r["text"], r["label"]) for r in ROWS)]
    textcls("train", write_rows(tmp_path / "a.jsonl", ROWS), "-o", "clean", *FAST)
    for encoding in ("utf-8-sig", "gb18030", "utf-16"):
        save_csv("a.csv", table, encoding)
        assert textcls("train", "a.csv", "-o", encoding, *FAST).status == 0
        assert Path(encoding).read_bytes() == Path("clean").read_bytes()


def test_min_precision_reports_the_coverage_that_is_left(textcls, tmp_path):
    data = write_rows(tmp_path / "a.jsonl", ROWS)
    out = textcls("train", data, "-o", "a", *FAST, "--min-precision", "0.99").out
    coverage = read_model("a").profile.coverage
    assert coverage < 1 and f"{coverage:.1%} of documents get a label" in out

    Path("a.toml").write_text("min_precision = 0.99")
    assert "a precision of 99.0%" in textcls("train", data, "-o", "b", "--config", "a.toml").out


def test_labels_and_ids_come_back_as_given(textcls, tmp_path):
    words = {1: "足球", "01": "股票", 10: "电影", "NA": "手机", "国际 新闻": "外交"}
    rows = [
        {"id": 1234567890123456789 + n, "text": f"{word} {n}", "label": label}
        for n, (label, word) in enumerate([*words.items()] * 8)
    ]
    data = write_rows(tmp_path / "a.jsonl", rows)
    textcls("train", data, "-o", "a", *FAST)
    messages = map(json.loads, textcls("predict", "a", data).out.splitlines())
    assert [(m["id"], m["label"]) for m in messages] == [(r["id"], str(r["label"])) for r in rows]


def test_a_class_with_one_example_is_named(textcls, tmp_path):
    data = write_rows(tmp_path / "a.jsonl", [*ROWS, {"text": "今天有雨", "label": "天气"}])
    status, _, err = textcls("train", data, "-o", "a", *FAST)
    assert status == 0 and "天气" in read_model("a").labels
    assert any(line.startswith("warning: ") and "天气" in line for line in err.splitlines())


@pytest.mark.parametrize(
    ("rows", "arguments", "cause"),
    [
        ([], ["-o", "old"], "has no documents"),
        ([row | {"label": "体育"} for row in ROWS], ["-o", "old"], "class"),
        (ROWS, ["-o", "old", "--config", "absent.toml"], "absent.toml"),
        (ROWS, ["-o", "old", "--min-precision", "95"], "between 0 and 1"),
        (ROWS, ["-o", "old", "--preset", "quick"], "'fast'"),
        (ROWS, ["-o", "old", "--write-config", "old"], "also uses it"),
        (ROWS, ["-o", "a.jsonl"], "also uses it"),
        (ROWS, ["-o", "absent/model"], "there is no folder absent"),
        (ROWS, ["-o", "."], "it is a folder"),
    ],
)
def test_a_mistake_is_one_line_and_spares_the_old_model(textcls, tmp_path, rows, arguments, cause):
    Path("old").write_text("the old model")
    status, _, err = textcls("train", write_rows(tmp_path / "a.jsonl", rows), *arguments)
    [line] = [line for line in err.splitlines() if line.startswith("textcls: ")]
    assert status != 0 and cause in line
    assert Path("old").read_text() == "the old model" and sorted(os.listdir()) == ["a.jsonl", "old"]


def test_a_full_disk_spares_the_old_model(textcls, tmp_path):
    resource = pytest.importorskip("resource")
    data = write_rows(tmp_path / "a.jsonl", ROWS)
    textcls("train", data, "-o", "old", *FAST)
    old = Path("old").read_bytes()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(old) // 2, limits[1]))
    try:
        status, _, err = textcls("train", data, "-o", "old", *FAST)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert status == 1 and "File too large" in err
    assert Path("old").read_bytes() == old and sorted(os.listdir()) == ["a.jsonl", "old"]


def test_unlabelled_text_counts_alike_in_its_own_files_and_in_the_training_file(textcls, tmp_path):
    texts = [row["text"] for row in sample_rows("train")[90:]]
    labelled = [("稿件", "版面"), *((row["text"], row["label"]) for row in ROWS)]
    save_csv("labelled.csv", labelled, "utf-8")
    save_csv("all.csv", labelled + [(text, "") for text in texts], "utf-8")
    save_csv("some.csv", [("编号", "稿件"), *enumerate(texts[:200])], "gb18030")
    write_rows(tmp_path / "more.jsonl", [{"content": text} for text in texts[200:]])
    Path("words.bin").write_bytes(as_binary(sample_vectors()))
    options = "--text-column", "稿件", "--label-column", "版面", "--vectors", "words.bin", *FAST
    files = "--unlabelled", "some.csv", "--unlabelled", "more.jsonl"

    status, out, _ = textcls("train", "labelled.csv", "-o", "apart", *options, *files)
    assert status == 0 and "Using unlabelled text and word vectors" in out
    assert all(f"With {name}: accuracy" in out for name in ("word vectors", "unlabelled text"))
    textcls("train", "all.csv", "-o", "together", *options)
    assert Path("apart").read_bytes() == Path("together").read_bytes()


@pytest.mark.parametrize("option", ["--unlabelled", "--vectors"])
def test_a_missing_help_is_named_and_no_model_is_written(textcls, tmp_path, option):
    data = write_rows(tmp_path / "a.jsonl", ROWS)
    status, _, err = textcls("train", data, "-o", "a", option, "absent.txt")
    assert status == 1 and "can't read absent.txt" in err and not Path("a").exists()
