"""A change stream, from its events to labels, replays and a training file."""

import json

from tests.pipeline import Pipeline, publish

TEXT = "央行宣布降准，股市上涨"


def test_each_row_is_labelled_once_through_a_replay_and_can_be_exported(stack, kafka, model):
    publish(stack, model)
    pipeline = Pipeline(kafka, stack.namespace, partitions=1)
    names = pipeline.names
    pipeline.configure(names.dead_letters, {"max.message.bytes": "5000"})
    rows = [
        {"id": "good", "text": TEXT},
        {"id": "renamed", "story": TEXT},
        {"id": "huge", "story": TEXT * 300},
        {"text": "主队进球"},
    ]
    events = [{"type": "INSERT", "data": rows}, {"type": "DELETE", "data": rows}]
    pipeline.send(events)
    stack.env |= {"TEXTCLS_ROWS_FIELD": "data", "TEXTCLS_KAFKA_CLIENT": "confluent"}
    worker = stack.start("worker")
    worker.wait_until(lambda: worker.metric("textcls_skipped_total", reason="delete") == 1)
    unnamed = f"{names.documents}-0-0-3"
    assert [(m["id"], m["row"]) for m in pipeline.labels()] == [("good", 0), (unnamed, 3)]
    assert worker.stop() == 0

    stack.env |= {"TEXTCLS_TEXT_FIELD": "story", "TEXTCLS_TITLE_FIELD": "text"}
    worker = stack.start("worker")
    assert "Replayed 2 " in stack.run("dead-letters", "replay").stdout
    pipeline.drain(worker)
    assert [m["id"] for m in pipeline.labels()] == ["good", unnamed, "renamed", "huge"]

    verdicts = [{"id": unnamed, "label": "体育"}, {"id": "renamed", "label": "财经"}]
    pipeline.send(verdicts, topic=names.feedback)
    stack.run("export", "-o", "train.jsonl")
    exported = map(json.loads, (stack.directory / "train.jsonl").read_text().splitlines())
    assert {r["id"]: (r["label"], r["text"] or r["title"]) for r in exported} == {
        unnamed: ("体育", "主队进球"),
        "renamed": ("财经", TEXT),
    }
