"""The worker and its companion commands, as an operator runs them."""

import json
import os
import re
import signal

import pytest

from tests.corpora import sample_rows, write_rows
from tests.pipeline import CLIENTS, Pipeline, publish, to_json
from tests.servers import wait_until
from workers.messages.dead_letters import Notes
from workers.store.heartbeats import live_workers

TEXT = "央行宣布降准，股市上涨"


@pytest.fixture
def pipeline(stack, kafka, model):
    publish(stack, model)
    return Pipeline(kafka, stack.namespace)


@pytest.fixture(params=CLIENTS)
def client(request, stack):
    stack.env["TEXTCLS_KAFKA_CLIENT"] = request.param


def documents(numbers):
    return [{"id": number, "text": TEXT} for number in numbers]


def ids(pipeline):
    return sorted(label["id"] for label in pipeline.labels())


def state(worker):
    return json.loads(worker.get("/readyz")[1] or "{}").get("state", "")


def test_a_worker_waits_for_a_model_and_commits_nothing(stack, kafka, model_file, tmp_path):
    assert stack.run("topics", "create", "--partitions", 2).stdout.count("created") == 5
    rows = sample_rows("test")[:20]
    stack.run("send", write_rows(tmp_path / "rows.jsonl", rows))
    pipeline, worker = (
        Pipeline(kafka, stack.namespace),
        stack.start("worker", "--startup-timeout", 3),
    )
    tail = stack.start("tail", "--count", 20).wait_for_log("Watching")
    worker.wait_until(lambda: "textcls publish" in state(worker))
    assert (worker.get("/healthz")[0], worker.get("/readyz")[0], pipeline.lag()) == (200, 503, 20)

    stack.run("publish", model_file)
    assert tail.process.wait(120) == 0
    printed = [json.loads(line) for line in tail.log.splitlines() if line.startswith("{")]
    assert {m["id"]: m["truth"] for m in printed} == {row["id"]: row["label"] for row in rows}
    worker.wait_until(lambda: worker.metric("textcls_latency_seconds_count") == 20)
    assert worker.metric("textcls_documents_total", outcome="labelled") == 20


@pytest.fixture(scope="module")
def compressed(kafka_node):
    """A topic that Kafka's Java producer filled, with each codec."""
    pipeline = Pipeline(kafka_node.start(), f"compressed-{os.getpid()}")
    for number, codec in enumerate(["gzip", "snappy", "lz4", "zstd"]):
        lines = map(to_json, documents(range(100 * number, 100 * number + 100)))
        kafka_node.console_produce(pipeline.names.documents, lines, compression=codec)
    return pipeline.names.documents


def test_compressed_input_over_tls_and_sasl_with_nothing_private_logged(
    compressed, stack, kafka, pipeline, client, tmp_path
):
    names = pipeline.names
    # Just the ACLs that docs/operations.md lists.
    for topic, operations in [
        (compressed, "READ"),
        *((t, "WRITE DESCRIBE_CONFIGS") for t in (names.labels, names.review, names.dead_letters)),
    ]:
        pipeline.permit("ANONYMOUS", "ALL", "TOPIC", topic)
        pipeline.permit(kafka.username, operations, "TOPIC", topic)
    pipeline.permit(kafka.username, "READ", "GROUP", names.worker_group)
    prefix = f"{names.worker_group}."
    pipeline.permit(kafka.username, "WRITE", "TRANSACTIONAL_ID", prefix, pattern="PREFIXED")
    (tmp_path / "password").write_text(kafka.password + "\n")
    login = {
        "TEXTCLS_KAFKA_BOOTSTRAP": kafka.secure_bootstrap,
        "TEXTCLS_KAFKA_CA_FILE": kafka.ca_file,
        "TEXTCLS_KAFKA_SASL_MECHANISM": "SCRAM-SHA-512",
        "TEXTCLS_KAFKA_USERNAME": kafka.username,
        "TEXTCLS_KAFKA_PASSWORD_FILE": tmp_path / "password",
    }
    options = "--documents-topic", compressed, "--log-level", "debug", "--guarantee", "exactly-once"
    worker = stack.start("worker", *options, env=login)
    worker.wait_until(lambda: len(pipeline.labels()) == 400, interval=0.3)
    assert ids(pipeline) == list(range(400))
    exposed = worker.get("/metrics")[1] + state(worker)
    assert worker.stop() == 0
    exposed += "".join(str(json.loads(line)) for line in worker.log.splitlines())
    assert "stopped" in exposed and kafka.password not in exposed and TEXT[:4] not in exposed


def test_no_record_blocks_its_partition_and_dead_letters_replay_once(stack, pipeline, client):
    names = pipeline.names
    pipeline.configure(names.documents, {"max.message.bytes": "30000000"})
    pipeline.configure(names.labels, {"max.message.bytes": "20000"})
    huge = {"id": "huge", "wording": TEXT * 600_000}
    messages = [
        {"id": "renamed", "wording": TEXT + "\x1b[2J"},
        huge,
        None,
        {"id": "i" * 30_000, "text": TEXT},
        *({"id": f"good-{n}", "text": TEXT} for n in range(1000)),
    ]
    headers = [[("trace", b"t"), ("empty", None)]] * len(messages)
    pipeline.send(messages, keys=[b"one-partition"] * len(messages), headers=headers)
    worker = stack.start("worker")
    pipeline.drain(worker)
    labels = pipeline.records(names.labels)
    assert [json.loads(value)["id"] for _, value, _ in labels] == [m["id"] for m in messages[4:]]
    assert {(key, headers[0]) for key, _, headers in labels} == {
        (b"one-partition", ("trace", b"t"))
    }
    notes = [Notes.read(headers) for *_, headers in pipeline.records(names.dead_letters)]
    assert sorted((n.offset, n.reason, n.omitted) for n in notes) == [
        (0, "invalid", False),
        (1, "invalid", True),
        (3, "label_too_large", False),
    ]
    worker.wait_until(lambda: worker.metric("textcls_documents_total", outcome="skipped") == 1)
    assert worker.stop() == 0

    listing = stack.run("dead-letters").stdout.splitlines()
    assert len(listing) == 3 and all(line.isprintable() for line in listing)
    pipeline.configure(names.labels, {"max.message.bytes": "1000000"})
    worker = stack.start("worker", "--text-field", "wording", "--title-field", "text")
    assert "Replayed 3 " in stack.run("dead-letters", "replay").stdout
    assert "Replayed 0 " in stack.run("dead-letters", "replay").stdout
    pipeline.drain(worker)
    replayed = {m["id"][:7]: m.get("truncated") for m in pipeline.labels()[1000:]}
    assert replayed == {"renamed": None, "huge": True, "iiiiiii": None}


def test_a_refused_dead_letter_commits_nothing_and_an_outage_is_not_idleness(
    stack, kafka, pipeline, client
):
    with pipeline.refusing("WRITE", pipeline.names.dead_letters):
        worker = stack.start("worker").wait_ready()
        assert (state(worker), worker.metric("textcls_kafka_up")) == ("idle", 1)
        pipeline.send([b"{broken", *documents(range(5))], keys=[b"k"] * 6)
        worker.wait_until(lambda: "authorization" in state(worker).lower())
        assert (pipeline.lag(), worker.metric("textcls_documents_total")) == (6, 0)
        # `textcls status` shows it too.
        registry = stack.registry()
        worker.wait_until(
            lambda: any("authorization" in str(b.problem).lower() for b in live_workers(registry))
        )
    pipeline.drain(worker)
    assert pipeline.records(pipeline.names.dead_letters)[0][1] == b"{broken"

    kafka.freeze()
    try:
        worker.wait_until(lambda: worker.metric("textcls_kafka_up") == 0)
        assert (worker.get("/healthz")[0], worker.get("/readyz")[0]) == (200, 503)
    finally:
        kafka.thaw()
    worker.wait_ready()


def test_a_size_limit_that_the_broker_will_not_tell_is_found(stack, pipeline, client):
    pipeline.configure(pipeline.names.dead_letters, {"max.message.bytes": "300000"})
    with pipeline.refusing("DESCRIBE_CONFIGS", pipeline.names.dead_letters):
        pipeline.send([bytes(600_000), *documents([1])], keys=[b"k"] * 2)
        worker = stack.start("worker", "--guarantee", "exactly-once")
        pipeline.drain(worker)
    ((*_, headers),) = wait_until(lambda: pipeline.records(pipeline.names.dead_letters))
    assert Notes.read(headers).omitted and wait_until(lambda: ids(pipeline)) == [1]
    assert worker.metric("textcls_kafka_errors_total") > 0


def test_scaling_and_sigterm_under_load_label_nothing_twice(stack, pipeline, client):
    first, second = (stack.start("worker", "--batch-size", 20) for _ in range(2))
    for worker in (first, second):
        worker.wait_until(lambda w=worker: w.metric("textcls_assigned_partitions") in (1, 2))
    pipeline.send(documents(range(6000)), keys=[b"%d" % n for n in range(6000)])
    first.wait_until(lambda: first.metric("textcls_documents_total"), interval=0)
    assert first.stop() == 0
    pipeline.drain(second)
    assert ids(pipeline) == list(range(6000))


def test_processes_share_one_port_and_a_killed_one_is_replaced(stack, pipeline, model, weak_model):
    publish(stack, weak_model, "shadow", 100)
    worker = stack.start(
        "worker", "--processes", 2, "--kafka-session-timeout", 4, "--audit-rate", 1
    )

    def shares():
        return sorted(value for _, value in worker.samples("textcls_assigned_partitions"))

    def members():
        entries = map(json.loads, worker.log.splitlines())
        return {entry["pid"] for entry in entries if entry["message"] == "partitions changed"}

    worker.wait_until(lambda: shares() == [1, 2])
    os.kill(min(members()), signal.SIGKILL)
    worker.wait_until(lambda: len(members()) == 3 and shares() == [1, 2])
    pipeline.send(documents(range(100)), keys=[b"%d" % n for n in range(100)])
    pipeline.drain(worker.wait_ready())
    served = {(m["model"], m["other"]["model"]) for m in pipeline.labels()}
    assert served == {(model.version, weak_model.version)}
    assert {m["id"] for m in pipeline.messages(pipeline.names.review)} == set(range(100))
    assert worker.stop() == 0 and worker.log.count('"stopped"') == 2


def test_an_unreachable_server_is_one_line(cli, kafka, redis_server):
    cli.env |= {"TEXTCLS_KAFKA_TIMEOUT": 1, "TEXTCLS_STARTUP_TIMEOUT": 1}
    commands = [["topics", "create"], ["send"], ["tail"], ["dead-letters"]]
    runs = [(cli.start(*command), "Kafka at") for command in commands]
    quiet = ["worker", "--log-level", "error"]
    runs += [(cli.start(*quiet, env=redis_server.env), "Kafka at")]
    runs += [(cli.start(*quiet, "--processes", 2, env=kafka.env), "Redis at")]
    for run, server in runs:
        wait_until(lambda r=run: not r.running)
        (line,) = run.log.splitlines()
        assert run.process.returncode == 1 and f"{server} {cli.closed_address}" in line


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"TEXTCLS_KAFKA_PASSWORD": "wrong-password"}, "Authentication failed"),
        ({"TEXTCLS_KAFKA_CA_FILE": None}, "certificate"),
    ],
)
def test_a_refused_login_names_its_cause(cli, kafka, change, cause):
    login = {
        "TEXTCLS_KAFKA_BOOTSTRAP": kafka.secure_bootstrap,
        "TEXTCLS_KAFKA_CA_FILE": kafka.ca_file,
        "TEXTCLS_KAFKA_SASL_MECHANISM": "PLAIN",
        "TEXTCLS_KAFKA_USERNAME": kafka.username,
        "TEXTCLS_KAFKA_PASSWORD": kafka.password,
        "TEXTCLS_KAFKA_TIMEOUT": 3,
    }
    (line,) = cli.run("topics", env=login | change, check=False).stderr.splitlines()
    assert re.search(cause, line) and "-password" not in line
