"""Records that kafka-python can't read, because a header's name is not UTF-8."""

import json

import pytest

from tests.pipeline import GUARANTEES, Pipeline, publish
from workers.messages.dead_letters import Notes

TEXT = "央行宣布降准，股市上涨"
CODECS = [None, "gzip", "snappy", "lz4", "zstd"]


@pytest.fixture
def pipeline(stack, kafka, model):
    publish(stack, model)
    return Pipeline(kafka, stack.namespace, partitions=2)


def documents(start, stop):
    # Repeated, or the producer would not compress.
    return [{"id": number, "text": TEXT * 5} for number in range(start, stop)]


@pytest.mark.parametrize("guarantee", GUARANTEES)
def test_a_worker_goes_over_to_confluent_beside_one_that_does_not(stack, pipeline, guarantee):
    names, topic = pipeline.names, pipeline.names.documents
    workers = [stack.start("worker", "--guarantee", guarantee) for _ in range(2)]

    def share_the_topic():
        return all(worker.metric("textcls_assigned_partitions") == 1 for worker in workers)

    def committed():
        return [worker.metric("textcls_documents_total") for worker in workers]

    def gone_over():
        return ['"client": "confluent"' in worker.log for worker in workers]

    workers[0].wait_until(share_the_topic)
    pipeline.send_with_bad_header(topic, documents(-5, 0), abort=True)
    for number, codec in enumerate(CODECS):
        pipeline.send_with_bad_header(topic, documents(5 * number, 5 * number + 5), codec=codec)
    pipeline.send_with_bad_header(topic, ["not a document"])
    workers[0].wait_until(lambda: sum(committed()) == 26)
    workers[0].wait_until(share_the_topic)
    assert any(gone_over())

    # The partition may have passed through both, so a new worker makes sure of a mixed group.
    if all(gone_over()):
        assert workers.pop().stop() == 0
        workers.append(stack.start("worker", "--guarantee", guarantee))
    workers[0].wait_until(share_the_topic)
    before = committed()
    pipeline.send(documents(25, 60), keys=[b"%d" % number for number in range(25, 60)])
    workers[0].wait_until(lambda: sum(committed()) == sum(before) + 35)
    assert sorted(gone_over()) == [False, True]
    assert all(now > then for now, then in zip(committed(), before, strict=True))
    assert [worker.stop() for worker in workers] == [0, 0]

    pipeline.wait_until_stable(names.labels, names.dead_letters)
    labels = [(json.loads(value)["id"], bool(h)) for _, value, h in pipeline.records(names.labels)]
    assert sorted(labels) == [(n, n < 25 and n % 5 != 2) for n in range(60)]
    ((*_, headers),) = pipeline.records(names.dead_letters)
    assert Notes.read(headers).reason == "invalid"


def test_the_batches_just_before_a_failure_are_counted_and_not_repeated(stack, pipeline):
    topic = pipeline.names.documents
    pipeline.send_with_bad_header(topic, documents(0, 41))
    worker = stack.start("worker", "--batch-size", 2)
    worker.wait_until(lambda: worker.metric("textcls_documents_total") >= 41, timeout=30)
    assert sorted(label["id"] for label in pipeline.labels()) == list(range(41))


@pytest.mark.parametrize("codec", [None, "zstd"])
def test_a_plain_read_gives_each_committed_record_once(kafka, cli, codec):
    pipeline = Pipeline(kafka, cli.namespace, partitions=2)
    topic = pipeline.names.documents
    pipeline.send(documents(0, 20), keys=[b"%d" % number for number in range(20)])
    pipeline.send_with_bad_header(topic, documents(20, 25), codec=codec)
    pipeline.send_with_bad_header(topic, documents(-5, 0), abort=True)
    pipeline.wait_until_stable(topic)
    assert sorted(message["id"] for message in pipeline.messages(topic)) == list(range(25))
