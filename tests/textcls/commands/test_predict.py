import json
import subprocess
import tracemalloc
from pathlib import Path

import pytest

from tests.corpora import as_documents, sample_rows, write_rows
from tests.servers.cli import PROGRAM

HEADLINE = "央行宣布降准，股市应声上涨"


def messages(out):
    return [json.loads(line) for line in out.split("\n")[:-1]]


def test_one_message_a_row_in_order(textcls, model, model_file, test_file):
    rows = sample_rows("test")
    best = model.classify(as_documents(rows)).best
    found = messages(textcls("predict", model_file, test_file).out)
    assert [(m["id"], m["label"], m["truth"], m["model"], m["idf_epoch"]) for m in found] == [
        (row["id"], model.labels[index], row["label"], model.version, 0)
        for row, index in zip(rows, best, strict=True)
    ]


def test_line_breaks_and_half_an_emoji_stay_in_their_row(textcls, model_file):
    ends = ["\n", "\r\n", "\u2028", "\0", "\ud83d"]
    rows = [{"id": f"a{end}", "text": f"央行{end}降准"} for end in ends]
    Path("a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    found = messages(textcls("predict", model_file, "a.jsonl").out)
    assert [m["id"] for m in found] == [f"a{end}" for end in [*ends[:-1], "\ufffd"]]
    assert all(m["label"] for m in found)


def test_abstains_with_a_reason_and_says_when_a_text_was_cut(textcls, model_file):
    texts = ["", "　", "！！！", "ᚠᚢᚦ qzxqzx", "的" * 200_000, HEADLINE * 20_000]
    Path("a.txt").write_text("\n".join(texts), "utf-8")
    out = textcls("predict", model_file, "a.txt").out
    found = messages(out)
    assert [m["id"] for m in found] == [1, 2, 3, 4, 5, 6]
    assert all(m["label"] is None and m["reason"] for m in found[:4])
    assert all(0 <= m["confidence"] <= 1 for m in found)
    assert [m.get("truncated") for m in found[4:]] == [None, True]


def test_copies_columns_and_adds_terms(textcls, model_file):
    Path("a.csv").write_text(f"内容,URL\n{HEADLINE},u\n", "gbk")
    options = ("--copy-columns", "url", "--top-labels", 2, "--top-terms", 3)
    [found] = messages(textcls("predict", model_file, "a.csv", *options).out)
    assert found["fields"] == {"URL": "u"}
    assert (len(found["top_labels"]), len(found["terms"])) == (2, 3)


def test_a_bad_row_ends_the_output_with_its_line(textcls, model_file):
    Path("a.jsonl").write_text('{"text": "a"}\n{"text": \n{"text": "c"}\n')
    status, out, err = textcls("predict", model_file, "a.jsonl")
    assert (status, len(messages(out))) == (1, 1)
    assert err.startswith("textcls: a.jsonl, line 2: not valid JSON") and err.count("\n") == 1


def test_an_empty_file_gives_no_output(textcls, model_file):
    Path("a.csv").touch()
    assert textcls("predict", model_file, "a.csv") == (0, "", "")


@pytest.mark.parametrize("command", ["predict", "evaluate", "explain"])
def test_a_wrong_model_file_is_one_line(textcls, model_file, test_file, command):
    Path("cut.model").write_bytes(model_file.read_bytes()[:-100])
    for path in ("cut.model", "absent.model", test_file, "."):
        status, out, err = textcls(command, path, test_file)
        assert (status, out, err.count("\n")) == (1, "", 1) and str(path) in err


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.csv"])
def test_memory_does_not_grow_with_the_file(textcls, model_file, name):
    def peak(rows):
        text = "x" * 20_000
        if name == "a.jsonl":
            write_rows(Path(name), [{"text": text}] * rows)
        else:
            table = "text\n" + f"{text}\n" * rows
            Path(name).write_text(table if name == "a.csv" else json.dumps([text] * rows))
        tracemalloc.start()
        try:
            assert len(messages(textcls("predict", model_file, name).out)) == rows
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(1500) < peak(300) + 8e6  # The larger file has 24 MB more.


def test_answers_a_pipe_line_by_line_and_ends_quietly_when_it_closes(cli, model_file):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    environment = cli.environment({"LC_ALL": "C", "PYTHONUTF8": 0, "PYTHONCOERCECLOCALE": 0})
    command = [PROGRAM, "predict", model_file]
    with subprocess.Popen(command, env=environment, bufsize=0, **pipes) as process:
        for row in (1, 2):
            process.stdin.write(f"{HEADLINE}\n".encode())
            found = json.loads(process.stdout.readline())
            assert (found["id"], found["label"]) == (row, "财经")
        process.stdout.close()
        process.stdin.write(b"more\n")
        assert (process.wait(60), process.stderr.read()) == (0, b"")


def test_a_fractional_id_stays_a_number(textcls, model_file):
    Path("a.json").write_text(json.dumps({"id": 1.5, "text": HEADLINE}))
    assert [m["id"] for m in messages(textcls("predict", model_file, "a.json").out)] == [1.5]
