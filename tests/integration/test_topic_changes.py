"""Topics that are deleted and made again, gain partitions, or lose records before they are read."""

import uuid
from contextlib import closing, suppress

import pytest
from kafka import KafkaAdminClient, KafkaProducer, TopicPartition

from tests.pipeline import CLIENTS, GUARANTEES, Pipeline, publish, to_json
from tests.ports import numbered, take
from tests.servers import wait_until
from workers.kafka.port import KafkaError
from workers.monitor.lag import LagWatcher
from workers.status.topics import check_topics
from workers.store import losses
from workers.store.stream import Stream


@pytest.fixture
def pipeline(stack, kafka, model):
    publish(stack, model)
    return Pipeline(kafka, stack.namespace, partitions=1)


@pytest.fixture
def watcher(stack, pipeline):
    watcher = LagWatcher(pipeline.settings, pipeline.names, stack.registry().redis)
    yield watcher
    watcher.finish()


def documents(numbers):
    return [{"id": number, "text": "央行宣布降准，股市上涨"} for number in numbers]


def ids(pipeline):
    return sorted(label["id"] for label in pipeline.labels())


def admin(pipeline):
    return KafkaAdminClient(bootstrap_servers=pipeline.settings.kafka_bootstrap)


def make_again(pipeline, topic, partitions=1):
    with pipeline.cluster() as cluster:
        cluster.delete_topics([topic])
        wait_until(lambda: not cluster.partitions(topic))
        cluster.create_topics([topic], partitions)


def abort(pipeline, topic):
    address = pipeline.settings.kafka_bootstrap
    with KafkaProducer(bootstrap_servers=address, transactional_id=uuid.uuid4().hex) as producer:
        producer.init_transactions()
        producer.begin_transaction()
        for message in documents(range(-50, 0)):
            producer.send(topic, to_json(message))
        producer.flush()
        producer.abort_transaction()
    pipeline.wait_until_stable(topic)


def status(stack, pipeline):
    with pipeline.cluster() as cluster:
        return check_topics(pipeline.names, cluster, stack.registry())


@pytest.mark.parametrize("guarantee", GUARANTEES)
@pytest.mark.parametrize("client", CLIENTS)
def test_a_worker_reads_a_new_topic_from_the_start_and_passes_an_aborted_end(
    stack, pipeline, model, client, guarantee
):
    topic, stream = pipeline.names.documents, Stream(stack.registry(), model)
    worker = stack.start("worker", "--kafka-client", client, "--guarantee", guarantee)

    def catch_up(count):
        worker.wait_until(lambda: set(ids(pipeline)) == set(range(count)), interval=0.3, timeout=60)
        pipeline.drain(worker)

    pipeline.send(documents(range(100)))
    catch_up(100)
    worker.freeze()
    make_again(pipeline, topic)
    pipeline.send(documents(range(100, 250)))
    worker.thaw()
    catch_up(250)
    assert "the topic was deleted" in worker.log

    make_again(pipeline, topic)
    pipeline.send(documents(range(250, 300)))
    catch_up(300)
    abort(pipeline, topic)
    pipeline.drain(worker, timeout=30)
    assert worker.stop() == 0
    stream.fold(86_400)
    assert stream.read().documents >= 300
    assert guarantee == "at-least-once" or ids(pipeline) == list(range(300))


@pytest.mark.parametrize("how", ["commit", "start_commit", "transaction"])
def test_a_position_from_the_deleted_topic_is_not_trusted(port, how):
    """A member is frozen in the middle of a batch, and commits it when it wakes."""
    pipeline, group = port.pipeline, port.pipeline.names.worker_group
    pipeline.send(numbered(10), keys=[b"same"] * 10)
    with closing(port.consumer()) as former, admin(pipeline) as client:
        _, offsets = take(former, 10)
        make_again(pipeline, port.topic, 3)
        pipeline.send(numbered(15), keys=[b"same"] * 15)
        if how == "transaction":
            producer = port.producer(transactional_id=port.topic)
            producer.begin_transaction(offsets, former.group_metadata(), former.topic_ids)
            producer.commit_transaction()
        else:
            getattr(former, how)(offsets)

        def stored():
            with suppress(KafkaError):
                former.poll(1, 0) if how == "start_commit" else None
            return [at.offset for at in client.list_group_offsets(group)[group].values()]

        assert wait_until(stored, timeout=20) == [10]
        with pytest.raises(KafkaError, match="was deleted"):
            former.verify_topics()
    assert pipeline.lag() == 15
    assert take(port.consumer(), 15)[0] == numbered(15)


def test_a_new_partition_is_read_soon(port):
    port.pipeline.send([b"old"])
    consumer = port.consumer()
    consumer.commit(take(consumer, 1)[1])
    with admin(port.pipeline) as client:
        client.create_partitions({port.topic: 4})
    with KafkaProducer(bootstrap_servers=port.settings.kafka_bootstrap) as producer:
        producer.send(port.topic, b"new", partition=3).get(60)
    # The clients' own default is five minutes.
    assert list(wait_until(lambda: consumer.poll(1, 0.1), timeout=30, interval=0).values) == [
        b"new"
    ]


def test_the_monitor_reads_a_new_topic_from_the_start_and_passes_an_aborted_end(stack, pipeline):
    names, monitor = pipeline.names, stack.start("monitor", "--no-console")

    def send(numbers):
        pipeline.send([{"id": n, "label": "财经"} for n in numbers], topic=names.feedback)

    def lag():
        with pipeline.cluster() as cluster:
            return cluster.lag(names.monitor_group, [names.feedback])[names.feedback, 0].waiting

    send(range(10))
    monitor.wait_until(lambda: lag() == 0)
    monitor.freeze()
    make_again(pipeline, names.feedback)
    send(range(10, 20))
    monitor.thaw()
    monitor.wait_until(lambda: monitor.metric("textcls_feedback_total") == 20, timeout=60)
    abort(pipeline, names.feedback)
    monitor.wait_until(lambda: lag() == 0, timeout=30)


def test_what_a_deleted_topic_held_unread_is_counted_and_shown_for_a_time(
    stack, pipeline, watcher, monkeypatch
):
    names = pipeline.names
    pipeline.send(documents(range(100)))
    with pipeline.cluster() as cluster:
        cluster.commit(names.worker_group, {(names.documents, 0): 30})
    watcher.step()
    make_again(pipeline, names.documents)
    problem = f"{names.documents} was deleted, and about 70 unread messages were lost"
    assert status(stack, pipeline)[1] == [problem]

    # One that starts later counts it too, and an emptied Redis forgets nothing.
    later = LagWatcher(pipeline.settings, names, stack.registry().redis)
    for each in (later, watcher, later):
        each.step()
        assert each.lost == {names.worker_group: 70, names.monitor_group: 0}
    later.finish()
    stack.registry().redis.flushall()
    watcher.step()
    assert (status(stack, pipeline)[1], watcher.lost.total()) == ([problem], 70)
    monkeypatch.setattr(losses, "SHOWN_SECONDS", 0)
    assert status(stack, pipeline)[1] == []


def test_a_loss_to_retention_shows_after_a_worker_has_passed_it(stack, pipeline, watcher):
    names = pipeline.names
    pipeline.send(documents(range(100)))
    with pipeline.cluster() as cluster, admin(pipeline) as client:
        cluster.commit(names.worker_group, {(names.documents, 0): 10})
        client.delete_records({TopicPartition(names.documents, 0): 40})
    pipeline.drain(stack.start("worker"))
    problem = f"retention deleted 30 unread messages of {names.documents}"
    assert status(stack, pipeline)[1] == [problem]
    watcher.step()
    assert watcher.lost[names.worker_group] == 30


@pytest.mark.parametrize("client", CLIENTS)
def test_every_topic_that_the_group_reads_is_watched(stack, pipeline, watcher, client):
    group, second = pipeline.names.worker_group, f"{stack.namespace}.second"
    with pipeline.cluster() as cluster:
        cluster.create_topics([second], 1)
        worker = stack.start("worker", "--documents-topic", second, "--kafka-client", client)
        worker.wait_until(lambda: cluster.committed(group, [second]), timeout=60)
    assert worker.stop() == 0
    pipeline.send(documents(range(50)), topic=second)
    watcher.step()
    assert watcher.lags[group][second, 0].waiting == 50
    shown = status(stack, pipeline)[0][-1]
    assert (shown.name, shown.reader, shown.lag) == (second, group, 50)
