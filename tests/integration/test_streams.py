"""Formats, several topics and routing, through real workers."""

import json
import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import batched, product

import polars

import textcls
from tests import dies_midway
from tests.corpora import sample_rows, write_rows
from tests.pipeline import CLIENTS, Pipeline, publish, to_json
from tests.serialisers import FORMATS, frame, read_avro
from tests.servers import Cli
from tests.servers.apicurio import ApicurioServer
from workers.messages.dead_letters import Notes
from workers.runtime.settings import Names

TEXT = "央行宣布降准，股市上涨"


def documents(count):
    texts = [row["text"] for row in sample_rows("test")]
    return [{"id": n, "text": texts[n % len(texts)][n // len(texts) :]} for n in range(count)]


def canal(rows, size):
    return [{"type": "INSERT", "data": some} for some in batched(rows, size, strict=True)]


def answers(messages):
    return sorted({(int(m["id"]), m["label"], m["confidence"]) for m in messages})


def test_the_same_documents_get_the_same_labels_in_every_form(
    stack, kafka, model, model_file, tmp_path
):
    rows, space = documents(1000), stack.namespace
    write_rows(tmp_path / "all.jsonl", rows)
    (tmp_path / "parts").mkdir()
    for number, part in enumerate(batched(rows, 250, strict=True)):
        polars.DataFrame(list(part)).write_parquet(tmp_path / f"parts/part-{number}.parquet")
    printed = stack.run("predict", model_file, "all.jsonl", "parts").stdout.splitlines()
    expected = answers(map(json.loads, printed[:1000]))
    assert len({label for _, label, _ in expected}) >= 6
    assert answers(map(json.loads, printed[1000:])) == expected
    predicted = textcls.load(model_file).predict(polars.DataFrame(rows))
    assert list(predicted) == [label for _, label, _ in expected]

    def start(name, *options):
        stack.env["TEXTCLS_NAMESPACE"] = name
        publish(stack, model)
        pipeline = Pipeline(kafka, name, partitions=1)
        pipeline.names = Names(name, stack.env.get("TEXTCLS_DOCUMENTS_TOPIC"))
        return pipeline, stack.start("worker", *options)

    pipeline, worker = start(space, "--rows-field", "data")
    kafka.console_produce(pipeline.names.documents, map(to_json, canal(rows, 8)))
    pipeline.drain(worker)
    assert answers(pipeline.labels()) == expected

    topics = {kind: f"{space}.{kind}" for kind in FORMATS}
    with ApicurioServer(tmp_path / "apicurio") as registry, pipeline.cluster() as cluster:
        cluster.create_topics([*topics.values()], 1, 1)
        for kind, topic in topics.items():
            pipeline.send(frame(registry.url, kind, topic, rows)[0], topic=topic)
        stack.env["TEXTCLS_SCHEMA_REGISTRY_URL"] = registry.url
        stack.env["TEXTCLS_DOCUMENTS_TOPIC"] = ",".join(topics.values())
        running = {
            (name := f"{space}.{client}"): start(
                name, "--kafka-client", client, "--avro-labels-topic", f"{name}.avro"
            )
            for client in CLIENTS
        }
        for name, (pipeline, worker) in running.items():
            pipeline.drain(worker, timeout=240)
            as_avro = read_avro(registry.url, f"{name}.avro", pipeline.records(f"{name}.avro"))
            for labels, topic in product([pipeline.labels(), as_avro], topics.values()):
                assert answers(m for m in labels if m["topic"] == topic) == expected, topic


def test_a_pattern_takes_in_new_topics_and_a_registry_that_is_down_is_waited_for(
    stack, kafka, model, schema_registry
):
    publish(stack, model)
    pipeline = Pipeline(kafka, stack.namespace, partitions=1)
    names, (old, new) = pipeline.names, (f"{stack.namespace}.in.{n}" for n in ("old", "new"))
    stack.env["TEXTCLS_DOCUMENTS_PATTERN"] = rf"{stack.namespace}\..*"
    stack.env["TEXTCLS_SCHEMA_REGISTRY_URL"] = schema_registry.url
    with pipeline.cluster() as cluster:
        cluster.create_topics([old], 1, 1)
        pipeline.send([{"id": 1, "text": "主队进球"}], topic=old)
        worker = stack.start("worker", "--kafka-client", "confluent")
        worker.wait_until(lambda: worker.metric("textcls_documents_total") == 1)
        posts = [{"id": 1, "text": TEXT}, {"id": 2, "text": TEXT}]
        values = [*frame(schema_registry.url, "avro", new, posts)[0], b"\0\0\0\0\x63abc"]
        schema_registry.failure = "hang up"
        cluster.create_topics([new], 1, 1)
    pipeline.send(values, topic=new)
    worker.wait_until(lambda: worker.metric("textcls_schema_registry_errors_total") > 0)
    worker.wait_until(lambda: "Schema Registry" in worker.get("/readyz")[1])
    lags = [line.split() for line in stack.run("status", check=False).stdout.splitlines()]
    assert [new, "1", names.worker_group, "3"] in lags
    assert (len(pipeline.labels()), pipeline.records(names.dead_letters)) == (1, [])

    schema_registry.failure = None
    worker.wait_until(lambda: worker.metric("textcls_documents_total") == 4)
    assert [(m["topic"], m["id"]) for m in pipeline.labels()] == [(old, 1), (new, 1), (new, 2)]
    ((*_, headers),) = pipeline.records(names.dead_letters)
    assert Notes.read(headers).error == "the Schema Registry has no schema 99"
    assert worker.stop() == 0
    assert stack.run("dead-letters", "replay").stdout == f"Replayed 1 dead letter to {new}\n"

    verdicts = [{"id": 1, "topic": old}, {"id": 2}, {"id": 1}]
    pipeline.send([v | {"label": str(n)} for n, v in enumerate(verdicts)], topic=names.feedback)
    assert "1 unmatched verdict" in stack.run("export", "-o", "train.jsonl").stderr
    exported = map(json.loads, (stack.directory / "train.jsonl").read_text().splitlines())
    assert sorted((r["label"], r["text"]) for r in exported) == [("0", "主队进球"), ("1", TEXT)]


def test_a_worker_that_dies_within_a_message_loses_no_row_and_no_routed_copy(
    kafka, redis_server, model, tmp_path
):
    rows = documents(600)
    bad = range(7, 600, 50)
    for number in bad:
        del rows[number]["text"]

    def run(setup):
        (folder := tmp_path / "-".join(setup)).mkdir()
        with Cli(folder, kafka, redis_server) as cli:
            publish(cli, model)
            pipeline = Pipeline(kafka, cli.namespace, partitions=1)
            sport, rest = routes = f"{cli.namespace}.sport", f"{cli.namespace}.rest"
            pipeline.send(canal(rows, 100))
            options = ["worker", "--kafka-client", setup[0], "--guarantee", setup[1]]
            options += ["--rows-field", "data", "--routes", f"体育={sport},*={rest}"]
            options += ["--batch-size", 1, "--kafka-session-timeout", 3, "--kafka-timeout", 8]
            cli.env["TEXTCLS_STARTUP_TIMEOUT"] = 120
            dying = cli.start(*options, program=dies_midway.PROGRAM)
            assert dying.process.wait(240) == -signal.SIGKILL, dying.log
            pipeline.drain(cli.start(*options), timeout=240)
            pipeline.wait_until_stable(*pipeline.names.outputs, *routes)
            labels = pipeline.labels()
            routed = [(m["data"][0]["id"], t) for t in routes for m in pipeline.messages(t)]
            dead = [m["data"][0]["id"] for m in pipeline.messages(pipeline.names.dead_letters)]
        assert set(routed) == {(m["id"], sport if m["label"] == "体育" else rest) for m in labels}
        assert set(dead) == set(bad)
        assert all(m["id"] == 100 * m["offset"] + m["row"] for m in labels)
        seen = Counter([m["id"] for m in labels] + dead)
        assert seen.keys() == set(range(600))
        return seen.total() - 600, len(routed) - len(set(routed))

    setups = [*product(CLIENTS, ["exactly-once"]), ("kafka-python", "at-least-once")]
    with ThreadPoolExecutor(len(setups)) as pool:
        for setup, repeats in zip(setups, pool.map(run, setups), strict=True):
            # At least once, the repeats show that the kill came between the writes.
            assert repeats == (0, 0) if setup[1] == "exactly-once" else min(repeats) > 0, setup
