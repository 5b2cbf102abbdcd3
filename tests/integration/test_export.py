import gzip
import json
import time

import pytest

from tests.pipeline import Pipeline
from tests.reading import read_documents


@pytest.fixture
def pipeline(stack, kafka):
    return Pipeline(kafka, stack.namespace, partitions=1)


def test_export_writes_each_judged_document_once_with_its_latest_verdict(stack, pipeline):
    names, page = pipeline.names, "<h1>夺冠</h1><p>球队赢了</p>"
    pipeline.send(
        [
            {"text": "没有编号"},
            {"id": "a", "text": "初稿"},
            {"id": "a", "title": "央行", "text": "降准\n了"},
            {"id": 1234567890123456789, "html": page},
            {"id": "carried", "text": "自带", "label": "科技"},
            {"id": "overruled", "text": "改判", "label": "科技"},
            {"id": "unjudged", "text": "无人过问"},
            b"{",
            None,
        ]
    )
    pipeline.send([{"id": "a", "label": "体育"}, b"[]"], topic=names.feedback)
    time.sleep(0.01)
    verdicts = {"a": "财经", "1234567890123456789": "体育", "overruled": 1, "gone": "体育"}
    verdicts[f"{names.documents}-0-0"] = "教育"
    pipeline.send([{"id": i, "label": v} for i, v in verdicts.items()], topic=names.feedback)

    result = stack.run("export", "-o", "train.jsonl.gz")
    path = stack.directory / "train.jsonl.gz"
    assert [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()] == [
        {"id": f"{names.documents}-0-0", "label": "教育", "text": "没有编号"},
        {"id": "a", "label": "财经", "title": "央行", "text": "降准\n了"},
        {"id": 1234567890123456789, "label": "体育", "text": "", "html": page},
        {"id": "carried", "label": "科技", "text": "自带"},
        {"id": "overruled", "label": "1", "text": "改判"},
    ]
    assert "Wrote 5 documents" in result.stdout
    assert len(result.stderr.splitlines()) == result.stderr.count("Left out 1 ") == 3
    read_back = list(read_documents(path))
    assert [document.label for document in read_back] == ["教育", "财经", "体育", "科技", "1"]
    assert read_back[2].blocks


def test_each_task_exports_its_own_verdicts(stack, pipeline):
    pipeline.send([{"id": "a", "text": "降准"}, {"id": "b", "text": "夺冠", "label": "体育"}])
    verdicts = [{"id": "a", "label": "财经"}, {"id": "a", "task": "mood", "label": "good"}]
    pipeline.send(verdicts, topic=pipeline.names.feedback)

    for options, labels in [((), ["财经", "体育"]), (("--task", "mood"), ["good"])]:
        result = stack.run("export", "-o", "train.jsonl", *options)
        assert [row.label for row in read_documents(stack.directory / "train.jsonl")] == labels
        assert result.stderr == "Left out 1 other-task verdict\n"


def test_review_items_and_several_labels_are_exported(stack, pipeline):
    pipeline.send([{"id": "a", "text": "全文"}, {"id": "b", "text": "自带", "label": []}])
    item = {"review": "audit", "predicted": [], "confidence": 0, "model": "m", "title": ""}
    items = [item | {"id": id_, "text": "节选"} for id_ in ("a", "http", "unjudged")]
    pipeline.send([b"{", *items], topic=pipeline.names.review)
    verdicts = [{"id": "a", "labels": ["y", "x"]}, {"id": "http", "label": ["x"]}]
    pipeline.send(verdicts, topic=pipeline.names.feedback)
    assert stack.run("export", "-o", "train.jsonl").stderr == ""
    assert list(map(json.loads, (stack.directory / "train.jsonl").read_bytes().splitlines())) == [
        {"id": "a", "label": ["x", "y"], "text": "全文"},
        {"id": "b", "label": [], "text": "自带"},
        {"id": "http", "label": "x", "text": "节选"},
    ]


def test_export_with_nothing_to_write_leaves_the_old_file(stack, pipeline):
    pipeline.send([{"id": "a", "text": "无人过问"}])
    path = stack.directory / "train.jsonl"
    path.write_text("old")
    result = stack.run("export", "-o", path, check=False)
    assert result.returncode == 1
    assert "has feedback or a true label" in result.stderr
    assert path.read_text() == "old"


def test_a_folder_is_refused_before_any_topic_is_read(stack, tmp_path):
    (tmp_path / "out.jsonl").mkdir()
    result = stack.run("export", "-o", tmp_path / "out.jsonl", check=False)
    assert result.returncode == 1 and "it is a folder" in result.stderr
