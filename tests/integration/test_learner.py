"""`textcls learn`, with a worker, on real Kafka and Redis."""

import json

from tests.corpora import sample_rows, train_fast, write_rows
from tests.dashboards import dashboard_queries
from tests.pipeline import Pipeline, publish
from textcls.inputs.labelled import read_labelled
from textcls.training import train
from workers.store.learning import ExampleCounts, LearningStore
from workers.store.tasks import find_task, publish_task

ROWS = sample_rows("train") + sample_rows("test")
FIRST, STREAM = ROWS[:30], ROWS[30:]


def test_it_keeps_every_verdict_through_a_kill_and_promotes_a_better_model(stack, kafka, tmp_path):
    pipeline, first = Pipeline(kafka, stack.namespace, partitions=2), train_fast(FIRST)
    names, registry = pipeline.names, publish(stack, first)
    store, data = LearningStore(registry), write_rows(tmp_path / "first.jsonl", FIRST)
    stack.env["TEXTCLS_KAFKA_CLIENT"] = "confluent"
    options = "learn", "--data", data, "--learn-interval", 0.2, "--preset", "fast"
    worker = stack.start("worker", "--audit-rate", 0.8, "--uncertain-rate", 0)
    learners = [stack.start(*options) for _ in range(2)]
    pipeline.send([row | {"label": None} for row in STREAM])
    pipeline.drain(worker)

    def judge(rows, **changes):
        verdicts = [{"id": row["id"], "label": row["label"]} | changes for row in rows]
        pipeline.send(verdicts, topic=names.feedback, keys=[v["id"].encode() for v in verdicts])

    def wait_for(learner, **counts):
        wanted = ExampleCounts(**counts)
        learner.wait_until(lambda: (s := store.read()) and s.examples == wanted, f"{wanted}")

    # Some of these are not in the review topic, and so are fetched by offset.
    reviewed = {item["id"] for item in pipeline.messages(names.review)}
    assert not reviewed >= {row["id"] for row in STREAM[:15]}
    judge(STREAM[:1], label=STREAM[0]["label"] + "x")
    judge(STREAM[1:15])
    judge([{"id": "never sent", "label": STREAM[0]["label"]}])
    pipeline.send([b"{", {"id": "a", "task": "other", "label": "x"}], topic=names.feedback)
    wait_for(learners[0], usable=14, held=1, gone=1)
    assert store.read().held[0].closest == STREAM[0]["label"]

    for learner in learners:
        learner.wait_ready()
    standby, leader = sorted(learners, key=lambda each: each.metric("textcls_learner_leading"))
    assert not standby.metric("textcls_learner_leading")
    judge(STREAM[15:])
    leader.kill()
    registry.redis.delete(registry.key("learning", 1, "lease"))  # as its expiry would
    standby.wait_until(lambda: store.read().totals.get("promoted"), "a promotion", timeout=300)
    assert store.read().totals["started"] == 1
    assert store.read().unlabelled == len(STREAM)
    assert registry.deployment().previous == first.version
    assert standby.metric("textcls_learner_decisions_total", action="promoted") == 1
    report = stack.run("status", check=False).stdout
    assert "promoted" in report and "audit verdicts" in report and "Held label" in report

    # The examples outlive their documents. A later verdict stands, but not on a deleted id.
    assert worker.stop() == 0
    with pipeline.cluster() as cluster:
        cluster.delete_topics([names.review, names.labels])
    stack.run("learning", "map", STREAM[0]["label"] + "x", STREAM[0]["label"])
    assert "Deleted 1 example" in stack.run("examples", "delete", STREAM[2]["id"]).stdout
    other = next(row["label"] for row in STREAM if row["label"] != STREAM[1]["label"])
    judge(STREAM[1:3], label=other)
    judge([{"id": "last", "label": other}])
    wait_for(standby, usable=len(STREAM) - 1, gone=2)
    assert standby.stop() == 0

    stack.run("examples", "export", "-o", "examples.jsonl")
    exported = map(json.loads, (tmp_path / "examples.jsonl").read_bytes().splitlines())
    expected = [STREAM[0], STREAM[1] | {"label": other}, *STREAM[3:]]
    assert {row["id"]: (row["label"], row["text"]) for row in exported} == {
        row["id"]: (row["label"], row["text"]) for row in expected
    }
    # This is what compaction leaves.
    latest = {key: value for key, value, _ in pipeline.records(names.examples)}
    assert not any(STREAM[2]["text"].encode() in value for value in latest.values())
    assert pipeline.settings_of(names.examples)["cleanup.policy"] == "compact"


def test_a_tasks_multi_label_model_learns_from_lists_of_labels(
    stack, kafka, prometheus, model, tmp_path
):
    classes = sorted({row["label"] for row in ROWS})
    tags = {name: [name, "half"] if n % 2 else [name] for n, name in enumerate(classes)}
    first, stream = ([r | {"label": tags[r["label"]]} for r in rows] for rows in (FIRST, STREAM))
    pipeline, main = Pipeline(kafka, stack.namespace, partitions=1), publish(stack, model)
    data = write_rows(tmp_path / "first.jsonl", first)
    publish_task(main, "tags", train(read_labelled(data), preset="fast"))
    registry = find_task(main, "tags")
    stack.env["TEXTCLS_KAFKA_CLIENT"] = "confluent"
    worker = stack.start("worker", "--audit-rate", 1)
    options = "--data", data, "--learn-interval", 0.2, "--preset", "fast"
    learner = stack.start("learn", "--task", "tags", "--no-promote", *options)
    server, store = prometheus({"learner": [learner.port]}), LearningStore(registry)
    pipeline.send([row | {"label": None} for row in stream])
    pipeline.drain(worker)
    verdicts = [{"id": row["id"], "task": "tags", "label": row["label"]} for row in stream]
    pipeline.send(verdicts, topic=pipeline.names.feedback)

    hint = "`textcls rollout promote --task tags`"
    learner.wait_until(lambda: (s := store.read()) and hint in s.activity, "a win", timeout=300)
    assert registry.load_model(registry.deployment().candidate).multi_label
    assert main.deployment().candidate is None
    for panel, query in dashboard_queries(["learner"], "tags"):
        learner.wait_until(lambda q=query: server.query(q), f"data for {panel}")
    stack.run("rollout", "promote", "--task", "tags")
    learner.wait_until(lambda: store.read().totals.get("promoted"), "the learner to notice")
    assert learner.metric("textcls_learner_examples", task="tags", state="usable") == len(stream)
