"""`textcls serve` with the published models, on real Redis and Kafka."""

from tests.corpora import sample_rows
from tests.pipeline import Pipeline
from tests.serving import call, classify, start_serve, steady_requests
from tests.workers.worker.test_labelling import headlines
from workers.store.heartbeats import live_workers
from workers.store.tasks import publish_task

ROWS = headlines(600)


def test_it_follows_swaps_epochs_and_a_redis_outage_and_fails_no_request(
    cli, registry, redis_server, model, weak_model
):
    server = start_serve(cli).wait_for_log("no model is published")
    server.wait_until(lambda: "textcls publish" in server.get("/readyz")[1])
    assert (call(server, ROWS[0])[0], server.get("/healthz")[0]) == (503, 200)
    registry.publish(model)
    server.wait_ready()
    with steady_requests(server, sample_rows("test")[:100]) as answers:
        for each in (weak_model, model, weak_model):
            registry.publish(each)
            seen = answers[each.version]
            server.wait_until(lambda v=each.version, n=seen: answers[v] > n + 6)
        epoch = registry.add_epoch(weak_model.version, weak_model.idf * 2, documents=1)
        server.wait_until(lambda: classify(server, ROWS[0])["idf_epoch"] == epoch > 0)
        (beat,) = server.wait_until(lambda: live_workers(registry))
        assert beat.worker.endswith("(serve)")
        redis_server.stop()
        server.wait_until(lambda: server.samples("textcls_redis_up") == [({}, 0)])
        assert server.get("/readyz")[0] == 200
    assert server.stop() == 0


def test_status_asks_for_a_worker_only_once_documents_wait(stack, kafka, registry, model):
    pipeline = Pipeline(kafka, stack.namespace, partitions=1)
    registry.publish(model)
    start_serve(stack).wait_ready().wait_until(lambda: live_workers(registry))
    assert "no worker" not in stack.run("status", check=False).stdout
    pipeline.send(ROWS)
    assert "documents wait in Kafka, and no worker" in stack.run("status", check=False).stdout


def test_its_answers_are_a_workers_and_reach_the_topics_and_the_monitor(
    stack, kafka, registry, model, weak_model
):
    stack.env |= {"TEXTCLS_AUDIT_RATE": 0.1, "TEXTCLS_UNCERTAIN_RATE": 0, "TEXTCLS_CONSOLE": 0}
    pipeline = Pipeline(kafka, stack.namespace, partitions=1)
    names = pipeline.names
    registry.publish(model)
    registry.publish(weak_model, "canary", 30)
    publish_task(registry, "second", weak_model)
    worker, monitor = stack.start("worker"), stack.start("monitor", "--no-auto-rollback")
    server = start_serve(stack, "--to-kafka").wait_ready()
    pipeline.send(ROWS)
    pipeline.drain(worker)
    assert worker.stop() == 0
    expected, reviews = pipeline.labels(), pipeline.messages(names.review)
    for message in expected:
        del message["partition"], message["offset"]

    answers = classify(server, ROWS)
    assert answers == expected
    assert {m["model"] for m in answers} == {model.version, weak_model.version}
    assert reviews and all("second" in message["tasks"] for message in answers)
    assert classify(server, {"id": "i" * 600_000, "text": ""})["reason"] == "empty"
    server.wait_until(lambda: server.metric("textcls_outbox_records_total", outcome="too_large"))

    # Answered while Kafka is frozen, and written on the way out.
    kafka.freeze()
    try:
        last = classify(server, {"text": ROWS[0]["text"]})
        assert server.metric("textcls_outbox_waiting")
    finally:
        kafka.thaw()
    assert server.stop() == 0
    assert pipeline.labels()[len(ROWS) :] == [*answers, last]
    assert pipeline.messages(names.review)[len(reviews) : 2 * len(reviews)] == reviews
    pipeline.send([{"id": last["id"], "label": model.labels[0]}], topic=names.feedback)
    judged = {"model": last["model"], "window": "1h", "sample": "all"}
    monitor.wait_until(lambda: monitor.metric("textcls_overall_verdicts", **judged) == 1)


def test_it_creates_its_topics_and_keeps_what_kafka_refuses(cli, kafka, model_file):
    cli.env |= kafka.env | {"TEXTCLS_KAFKA_CLIENT": "confluent", "TEXTCLS_AUDIT_RATE": 1}
    server, ids = start_serve(cli, model_file, "--to-kafka").wait_ready(), []

    def kafka_is_up():
        ids.append(classify(server, {"text": ROWS[0]["text"]})["id"])
        return server.metric("textcls_kafka_up")

    server.wait_until(kafka_is_up)
    pipeline = Pipeline(kafka, cli.namespace)
    with pipeline.refusing("WRITE", pipeline.names.labels):
        server.wait_until(lambda: not kafka_is_up())
        status, state = server.get("/readyz")
        assert status == 200 and "Kafka" in state
    server.wait_until(lambda: not server.metric("textcls_outbox_waiting"))
    for topic in (pipeline.names.labels, pipeline.names.review):
        assert {message["id"] for message in pipeline.messages(topic)} == set(ids)


def test_servers_that_never_answer_end_it_with_one_line(cli):
    server = start_serve(cli, "--to-kafka", "--startup-timeout", 0, "--kafka-timeout", 1)
    assert server.process.wait(120) == 1
    assert cli.closed_address in server.log.splitlines()[-1] and "Traceback" not in server.log
