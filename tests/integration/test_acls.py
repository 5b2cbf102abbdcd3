"""The monitor and the commands, each with just the ACLs that docs/operations.md lists.

Every topic holds a record that kafka-python can't read, so both clients read under those ACLs.
"""

import json
from contextlib import contextmanager

import pytest

from tests.browsing import request
from tests.pipeline import CLIENTS, Pipeline, publish
from tests.servers import free_port
from workers.console.login import TOKEN_HEADER

TEXT = "央行宣布降准，股市上涨"


@pytest.fixture
def pipeline(stack, kafka, model):
    publish(stack, model)
    pipeline = Pipeline(kafka, stack.namespace, partitions=1)
    # A resource that has an ACL is closed to everyone else.
    for kind in ("TOPIC", "GROUP"):
        pipeline.permit("ANONYMOUS", "ALL", kind, stack.namespace, pattern="PREFIXED")
    pipeline.permit("ANONYMOUS", "ALL", "GROUP", "textcls.reader")
    pipeline.permit("ANONYMOUS", "ALL", "CLUSTER", "kafka-cluster")
    stack.env |= {
        "TEXTCLS_KAFKA_BOOTSTRAP": kafka.secure_bootstrap,
        "TEXTCLS_KAFKA_CA_FILE": kafka.ca_file,
        "TEXTCLS_KAFKA_SASL_MECHANISM": "PLAIN",
        "TEXTCLS_KAFKA_USERNAME": kafka.username,
        "TEXTCLS_KAFKA_PASSWORD": kafka.password,
    }
    return pipeline


@pytest.fixture
def allowed(kafka, pipeline):
    @contextmanager
    def grant(topics, groups=None):
        acls = [
            acl
            for kind, wanted in (("TOPIC", topics), ("GROUP", groups or {}))
            for name, operations in wanted.items()
            for acl in pipeline.permit(kafka.username, operations, kind, name)
        ]
        yield
        pipeline.revoke(acls)

    return grant


def three(**fields):
    return [{"id": number, **fields} for number in range(3)]


def test_the_monitor(stack, pipeline, allowed, model):
    names, label = pipeline.names, model.labels[0]
    pipeline.send_with_bad_header(names.labels, three(label=label, model=model.version))
    pipeline.send_with_bad_header(names.feedback, three(label=label))
    topics = {names.labels: "READ", names.feedback: "READ", names.documents: "DESCRIBE"}
    with allowed(topics, {names.monitor_group: "READ", names.worker_group: "DESCRIBE"}):
        port, token = free_port(), "t" * 16
        monitor = stack.start("monitor", "--console-port", port, env={"TEXTCLS_DESK_TOKEN": token})
        monitor.wait_until(lambda: monitor.metric("textcls_feedback_total") == 3)
        request(port, "/api/state")  # which sets the console to look at all topics
        assert monitor.wait_ready().metric("textcls_feedback_total", outcome="invalid") == 0
        assert monitor.samples("textcls_consumer_lag", group=names.worker_group)

        def desk(**fields):
            body = {"editor": "owner", "namespace": stack.namespace, "page": "p", **fields}
            return json.loads(request(port, "/api/desk/visit", body, {TOKEN_HEADER: token})[1])

        assert "needs Read on" in monitor.wait_until(lambda: desk().get("reading_problem"))
        assert monitor.get("/readyz")[0] == 200
        assert b"authorised" not in request(port, "/api/state")[1]
        item = {"review": "audit", "predicted": label, "confidence": 1, "model": model.version}
        pipeline.send([item | {"id": "new", "title": "", "text": TEXT}], topic=names.review)
        with allowed({names.review: "READ", names.feedback: "WRITE"}):
            (item,) = monitor.wait_until(lambda: desk()["items"])
            answer = {"kind": "answer", "receipt": "r", "task": "main", "label": label}
            desk(actions=[answer | {"ticket": item["ticket"]}])
            monitor.wait_until(lambda: monitor.metric("textcls_feedback_total") == 4)
        assert monitor.stop() == 0


def test_the_commands_that_read(stack, pipeline, allowed, tmp_path):
    names = pipeline.names
    pipeline.send_with_bad_header(names.documents, three(text=TEXT))
    pipeline.send_with_bad_header(names.feedback, three(label="财经"))
    pipeline.wait_until_stable(names.documents, names.feedback)
    tail = "tail", "feedback", "--from-beginning", "--count", 3
    assert "not authorised" in stack.run(*tail, check=False).stderr
    with allowed({names.feedback: "READ"}):
        assert list(map(json.loads, stack.run(*tail).stdout.splitlines())) == three(label="财经")
    with allowed({names.feedback: "READ", names.documents: "READ"}):
        assert "Wrote 3 " in stack.run("export", "-o", tmp_path / "rows.jsonl").stdout
    groups = dict.fromkeys((names.worker_group, names.monitor_group), "DESCRIBE")
    with allowed(dict.fromkeys(names.topics, "DESCRIBE"), groups):
        shown = stack.run("status", check=False).stdout
        assert names.dead_letters in shown and "can't" not in shown


@pytest.mark.parametrize("client", CLIENTS)
def test_the_commands_that_write(stack, pipeline, allowed, client):
    names, stack.env["TEXTCLS_KAFKA_CLIENT"] = pipeline.names, client
    with allowed({names.documents: "WRITE DESCRIBE_CONFIGS"}):
        stack.run("send", input=json.dumps({"id": "sent", "text": TEXT}) + "\n")
    pipeline.send_with_bad_header(names.dead_letters, three(text=TEXT))
    pipeline.wait_until_stable(names.dead_letters)
    with allowed({names.dead_letters: "READ"}, {names.replay_group: "READ"}):
        assert len(stack.run("dead-letters").stdout.splitlines()) == 3
        with allowed({names.documents: "READ WRITE DESCRIBE_CONFIGS"}):
            assert "Replayed 3 " in stack.run("dead-letters", "replay").stdout
    assert [m["id"] for m in pipeline.messages(names.documents)] == ["sent", 0, 1, 2]


def test_creating_topics(stack, pipeline, allowed):
    namespace = f"{stack.namespace}.new"
    create = "topics", "create", "--namespace", namespace
    topics = [topic.replace(stack.namespace, namespace) for topic in pipeline.names.topics]
    with allowed(dict.fromkeys(topics, "DESCRIBE")):
        assert "Authorization failed" in stack.run(*create, check=False).stderr
    with allowed(dict.fromkeys(topics, "CREATE DESCRIBE")):
        assert stack.run(*create).stdout.count("created") == 5
