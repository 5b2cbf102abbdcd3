"""Sizes and timeouts at their extremes."""

import pytest
from kafka import KafkaProducer

from tests.pipeline import CLIENTS, GUARANTEES, Pipeline, publish
from tests.ports import take
from tests.servers import wait_until
from workers.kafka.confluent import clients
from workers.kafka.port import BATCH_BYTES, SizeLimits
from workers.messages.dead_letters import Notes

TEXT = "央行宣布降准，股市上涨"


@pytest.fixture
def pipeline(stack, kafka, model):
    publish(stack, model)
    return Pipeline(kafka, stack.namespace)


def test_a_batch_ends_at_its_expanded_size(port):
    address, value = port.settings.kafka_bootstrap, bytes(100_000)
    with KafkaProducer(bootstrap_servers=address, compression_type="gzip") as producer:
        for _ in range(600):
            producer.send(port.topic, value, partition=0)
    consumer, sizes = port.consumer(), []

    def all_read():
        sizes.append(sum(map(len, consumer.poll(10_000, 0.1).values)))
        return sum(sizes) == 600 * len(value)

    wait_until(all_read, interval=0.5)  # time for the client to fetch ahead
    assert max(sizes) < 1.1 * BATCH_BYTES


def test_a_topic_may_take_more_than_the_client_can_write(port):
    producer = port.producer(SizeLimits.within([2**31 - 1]))
    producer.send(port.topic, [None], [b"small"])
    producer.flush()
    assert take(port.consumer(), 1)[0] == [b"small"]


@pytest.mark.parametrize("timeouts", [{"kafka_timeout": 3600}, {"kafka_session_timeout": 1800}])
def test_long_timeouts(port, timeouts):
    port.pipeline.send([b"document"])
    consumer = port.consumer(**timeouts)
    _, offsets = take(consumer, 1)
    producer = port.producer(transactional_id=port.topic, **timeouts)
    producer.begin_transaction(offsets, consumer.group_metadata())
    producer.send(port.output, [None], [b"label"])
    producer.flush()
    producer.commit_transaction()
    port.pipeline.drain()


@pytest.mark.parametrize("port", ["confluent"], indirect=True)
def test_a_new_default_group_protocol_changes_nothing(port, monkeypatch):
    options = clients.connection_options(port.settings) | {"group.protocol": "consumer"}
    port.pipeline.send([b"document"])
    monkeypatch.setattr(clients, "connection_options", lambda _: options)
    assert take(port.consumer(), 1)[0] == [b"document"]


@pytest.mark.parametrize("guarantee", GUARANTEES)
@pytest.mark.parametrize("client", CLIENTS)
def test_one_topic_s_hidden_limit_leaves_the_others_alone(stack, pipeline, client, guarantee):
    names = pipeline.names
    pipeline.configure(names.dead_letters, {"max.message.bytes": "200000"})
    with pipeline.refusing("DESCRIBE_CONFIGS", names.dead_letters):
        pipeline.send([bytes(300_000), {"id": "i" * 400_000, "text": TEXT}], keys=[b"k"] * 2)
        pipeline.drain(stack.start("worker", "--kafka-client", client, "--guarantee", guarantee))
    pipeline.wait_until_stable(names.labels, names.dead_letters)
    assert {len(label["id"]) for label in pipeline.labels()} == {400_000}
    notes = [Notes.read(headers) for *_, headers in pipeline.records(names.dead_letters)]
    assert [(note.offset, note.omitted) for note in notes] == [(0, True)]


def test_a_running_worker_learns_that_a_limit_was_raised(stack, pipeline):
    pipeline.configure(pipeline.names.labels, {"max.message.bytes": "20000"})
    worker = stack.start("worker").wait_ready()
    pipeline.configure(pipeline.names.labels, {"max.message.bytes": "1000000"})
    worker.wait_until(lambda: worker.log.count("connected to Kafka") == 2, timeout=60)
    pipeline.send([{"id": "i" * 100_000, "text": TEXT}])
    pipeline.drain(worker)
    assert len(pipeline.labels()) == 1
