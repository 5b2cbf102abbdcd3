"""Several tasks in one worker and one monitor, on real Kafka and Redis."""

import json

import pytest

from tests.corpora import sample_rows, train_fast, write_rows
from tests.pipeline import Pipeline, publish
from textcls.model.file import write_model
from workers.store.deployment import model_name
from workers.store.tasks import find_task, publish_task

ROWS = sample_rows("test")
CHOSEN = ROWS[0]["label"]


def mood_of(row):
    return "yes" if row["label"] == CHOSEN else "no"


@pytest.fixture(scope="module")
def mood():
    return train_fast([row | {"label": mood_of(row)} for row in sample_rows("train")])


@pytest.fixture
def pipeline(stack, kafka):
    stack.env |= {"TEXTCLS_CONSOLE": "false", "TEXTCLS_KAFKA_CLIENT": "confluent"}
    return Pipeline(kafka, stack.namespace, partitions=1)


def label(pipeline, worker, rows):
    pipeline.send(rows)
    pipeline.drain(worker)
    return pipeline.labels()[-len(rows) :]


def serves(worker, task, model, role="active"):
    wanted = {"model": model.version, "role": role} | ({"task": task} if task else {})
    worker.wait_until(lambda: (wanted, 1) in worker.samples("textcls_model_info"))


def test_answers_equal_predict_s_and_a_change_to_one_task_leaves_the_others_alone(
    stack, pipeline, model, weak_model, mood, tmp_path
):
    rows, files = [{"id": row["id"], "text": row["text"]} for row in ROWS], {}
    documents, predicted = write_rows(tmp_path / "rows.jsonl", rows), {}
    for each in (model, weak_model, mood):
        write_model(each, files.setdefault(each, tmp_path / f"{each.version}.model"))
        lines = stack.run("predict", files[each], documents).stdout.splitlines()
        predicted[each] = [core(json.loads(line)) for line in lines]

    def expect(main, **tasks):
        messages = label(pipeline, worker, rows)
        assert list(map(core, messages)) == predicted[main]
        assert {tuple(sorted(m.get("tasks", ()))) for m in messages} == {tuple(sorted(tasks))}
        for name, each in tasks.items():
            assert [core(message["tasks"][name]) for message in messages] == predicted[each]

    registry = publish(stack, model)
    stack.run("publish", files[mood], "--task", "mood")
    publish_task(registry, "desk", weak_model)
    publish_task(registry, "broken", mood)
    broken = find_task(registry, "broken")
    registry.redis.set(broken.key("file", model_name(mood.version)), b"damaged")
    worker = stack.start("worker")
    expect(model, mood=mood, desk=weak_model)
    assert worker.metric("textcls_model_reloads_total", task="broken", outcome="failed")
    assert worker.get("/readyz")[0] == 200
    assert "task broken: worker" in stack.run("status", check=False).stdout
    stack.run("tasks", "remove", "broken")

    said = stack.run("publish", files[model], "--task", "desk").stdout
    assert "`textcls models rollback --task desk`" in said
    serves(worker, "desk", model)
    registry.publish(weak_model)
    serves(worker, None, weak_model)
    expect(weak_model, mood=mood, desk=model)

    # A record that can't be read leaves its task on the model that it has.
    registry.redis.set(find_task(registry, "mood").key("deployment"), b"damaged")
    stack.run("models", "rollback", "--task", "desk")
    serves(worker, "desk", weak_model)
    expect(weak_model, mood=mood, desk=weak_model)
    assert mood.version not in stack.run("models", "--task", "desk").stdout

    for name in ("mood", "desk"):
        stack.run("tasks", "remove", name)
    worker.wait_until(lambda: len(worker.samples("textcls_model_info")) == 1)
    expect(weak_model)
    worker.wait_until(lambda: not registry.redis.keys(registry.key("task", "*")))
    assert worker.stop() == 0


def core(answer):
    return [answer.get(name) for name in ("label", "confidence", "model", "known", "reason")]


def test_each_task_has_its_own_figures_epochs_and_rollouts(stack, pipeline, model, mood):
    contrary = train_fast(
        [row | {"label": "no" if mood_of(row) == "yes" else "yes"} for row in sample_rows("train")]
    )
    registry = publish(stack, model)
    main_before = registry.pin(model.version, 0).models
    options = "--idf-interval", 0.5, "--idf-min-documents", 10
    worker, monitor = stack.start("worker", "--audit-rate", 1), stack.start("monitor", *options)
    worker.wait_ready()
    publish_task(registry, "mood", mood)
    serves(worker, "mood", mood)
    messages = label(pipeline, worker, ROWS)

    truths = {row["id"]: mood_of(row) for row in ROWS}
    items = [item for item in pipeline.messages(pipeline.names.review) if "task" in item]
    verdicts = [{"id": i["id"], "task": i["task"], "label": truths[i["id"]]} for i in items[:50]]
    stray = {"id": ROWS[0]["id"], "task": "unheard-of", "label": "no"}
    pipeline.send([*verdicts, stray], topic=pipeline.names.feedback)

    def figure(name, each, **labels):
        return monitor.samples(name, model=each.version, window="5m", sample="all", **labels)

    def verdicts_of(each):
        return [(s.get("task"), count) for s, count in figure("textcls_overall_verdicts", each)]

    monitor.wait_until(lambda: verdicts_of(mood) == [("mood", 50)])
    assert verdicts_of(model) == [(None, len(ROWS))]
    for each, right in [
        (model, [m["label"] == m["truth"] for m in messages]),
        (mood, [m["tasks"]["mood"]["label"] == truths[m["id"]] for m in messages[:50]]),
    ]:
        ((_, recall),) = figure("textcls_overall_recall", each, average="micro")
        assert recall == pytest.approx(sum(right) / len(right))
    monitor.wait_until(lambda: monitor.metric("textcls_feedback_total", outcome="invalid") == 1)

    task = find_task(registry, "mood")
    monitor.wait_until(lambda: monitor.metric("textcls_idf_epochs_total", task="mood"))
    assert f"{len(ROWS)} stream documents" in stack.run("idf", "--task", "mood").stdout

    task.publish(contrary, "canary", 50)
    serves(worker, "mood", contrary, "candidate")
    again = [row | {"id": f"again-{row['id']}"} for row in ROWS]
    assert {m["model"] for m in label(pipeline, worker, again)} == {model.version}
    verdicts = [{"id": row["id"], "task": "mood", "label": mood_of(row)} for row in again]
    pipeline.send(verdicts, topic=pipeline.names.feedback)
    monitor.wait_for_log("canary rolled back")
    assert f"{contrary.version} rolled back" in stack.run("rollout", "--task", "mood").stdout
    assert "Earlier" not in stack.run("rollout").stdout
    assert (task.deployment().active, registry.deployment().models) == (mood.version, main_before)
    assert mood.version in stack.run("status").stdout

    stack.run("tasks", "remove", "mood")
    monitor.wait_until(lambda: 'task="mood"' not in monitor.get("/metrics")[1])
    monitor.wait_until(lambda: not registry.redis.keys(registry.key("task", "*")))
