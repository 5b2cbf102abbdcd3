"""`textcls relay` and `textcls feedback`, on real Kafka and Redis."""

import json

from tests.pipeline import Pipeline
from workers.store.tasks import publish_task


def label(id_, name, **more):
    return {"id": id_, "label": name, "model": "3f9c01ab72de", "confidence": 0.9} | more


def test_a_correction_is_final_whenever_its_label_comes(stack, kafka, tmp_path):
    pipeline = Pipeline(kafka, stack.namespace, partitions=2)
    names, relay = pipeline.names, stack.start("relay")
    mood = {"mood": {"label": "good", "confidence": 0.8, "model": "7be0412c9a55"}}
    labels = [
        label("a", "财经", tasks=mood),
        label(7, "财经"),
        label("007", "财经"),
        label("d", None),
    ]
    pipeline.send([*labels, b"{"], topic=names.labels)
    relay.wait_ready()

    def final():
        latest = {key: json.loads(value) for key, value, _ in pipeline.records(names.final_labels)}
        return {(m["id"], m.get("task")): (m["label"], m["source"]) for m in latest.values()}

    relay.wait_until(lambda: len(final()) == 5, "the labels")
    sheet = tmp_path / "verdicts.csv"
    sheet.write_text("编号,类别\n7,体育\n7,股票\nd,\nlate,科技\n", "gb18030")
    result = stack.run("feedback", sheet)
    assert "Sent 2 verdicts" in result.stdout and "1 row without a label" in result.stderr
    pipeline.send([{"id": "a", "task": "mood", "label": "bad"}, b"[]"], topic=names.feedback)
    relay.wait_until(lambda: [source for _, source in final().values()].count("editor") == 3)
    assert relay.stop() == 0

    # A worker repeats its batch, and labels a document that already has its verdict.
    relay = stack.start("relay", "--kafka-client", "confluent")
    again = [*labels, label("late", "财经"), label("last", "财经")]
    pipeline.send(again, topic=names.labels, keys=[b"one partition"] * len(again))
    relay.wait_until(lambda: ("last", None) in final(), "the repeats")
    assert final() == {
        ("a", None): ("财经", "model"),
        ("a", "mood"): ("bad", "editor"),
        ("7", None): ("股票", "editor"),
        ("007", None): ("财经", "model"),
        ("d", None): (None, "model"),
        ("late", None): ("科技", "editor"),
        ("last", None): ("财经", "model"),
    }
    assert len(pipeline.records(names.labels)) == len(labels) + 1 + len(again)


def test_verdicts_on_a_misspelled_task_are_not_sent(stack, kafka, registry, model, tmp_path):
    pipeline = Pipeline(kafka, stack.namespace, partitions=1)
    registry.publish(model)
    publish_task(registry, "mood", model)
    sheet = tmp_path / "verdicts.csv"
    sheet.write_text("id,label\n7,good\n")
    refused = stack.run("feedback", sheet, "--task", "modo", check=False)
    assert refused.returncode == 1 and "no task 'modo'; there are main, mood" in refused.stderr
    stack.run("feedback", sheet, "--task", "mood")
    assert [message["task"] for message in pipeline.messages(pipeline.names.feedback)] == ["mood"]
