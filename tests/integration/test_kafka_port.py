"""One suite for both clients, on Apache Kafka."""

import itertools
import logging
import os
import random
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from unittest.mock import Mock, patch

import pytest
from kafka import KafkaAdminClient, TopicPartition
from kafka.partitioner.default import murmur2

from tests.pipeline import CLIENTS
from tests.ports import Port, numbered, take
from tests.servers import wait_until
from workers.kafka import open_consumer
from workers.kafka.cluster import Cluster
from workers.kafka.port import KafkaError, SizeLimits, TooLargeError
from workers.kafka.waits import in_background
from workers.runtime.settings import KafkaSettings


def test_records_come_back_whole_and_keys_land_where_java_puts_them(port):
    keys = [b"", "键".encode(), *(b"k" * length + b"\xff" for length in range(40))]
    headers = [[("trace", key), ("trace", b"again")] for key in keys]
    producer = port.producer()
    producer.send(port.topic, keys, numbered(len(keys)), headers)
    producer.flush()

    def rows(batch):
        columns = batch.keys, batch.values, batch.headers, batch.partitions, batch.timestamps
        return zip(*columns, strict=True)

    found, _ = take(port.consumer(), len(keys), rows)
    for key, value, carried, partition, timestamp in found:
        assert (key, carried) == (keys[int(value)], headers[int(value)])
        assert partition == (murmur2(key) & 0x7FFFFFFF) % 3
        assert abs(timestamp / 1000 - time.time()) < 300


def test_a_new_member_resumes_at_the_last_commit(port):
    port.pipeline.send(numbered(10), keys=[b"same"] * 10)
    first = port.consumer()
    values, offsets = take(first, 4)
    first.commit(offsets)
    take(first, 3)
    first.close()
    assert values + take(port.consumer(), 6)[0] == numbered(10)
    assert port.pipeline.lag() == 6


def test_a_rebalance_splits_the_partitions_and_replays_what_was_not_committed(port):
    port.pipeline.send(numbered(60), keys=numbered(60))
    first = port.consumer()
    take(first, 60)
    members, seen = [first, port.consumer()], set()

    def replayed():
        for member in members:
            seen.update(member.poll(100, 0.05).values)
        return len(seen) == 60

    wait_until(replayed, interval=0)
    assert sorted(len(member.assignment()) for member in members) == [1, 2]


def test_a_started_commit_lands_before_partitions_change_hands(port):
    port.pipeline.send(numbered(60), keys=numbered(60))
    first = port.consumer()
    _, offsets = take(first, 60)
    second = port.consumer()
    # Time for the first to hear of the rebalance, which its next poll then joins.
    repeated = [value for _ in range(4) for value in second.poll(100, 0.5).values]
    first.start_commit(offsets)

    def split():
        for member in (first, second):
            repeated.extend(member.poll(100, 0.05).values)
        return first.assignment() and second.assignment()

    wait_until(split, interval=0)
    wait_until(lambda: split() and first.confirmed == offsets, interval=0)
    assert (repeated, port.pipeline.lag()) == ([], 0)


def test_a_transaction_shows_records_and_offsets_together_or_not_at_all(port):
    port.pipeline.send(numbered(5))
    consumer = port.consumer()
    _, offsets = take(consumer, 5)
    for value in (b"abandoned", b"committed"):
        producer = port.producer(transactional_id=port.topic)
        producer.begin_transaction(offsets, consumer.group_metadata())
        producer.send(port.output, [b"key"], [value])
        producer.flush()
    assert (port.pipeline.records(port.output), port.pipeline.lag()) == ([], 5)
    producer.commit_transaction()
    records = wait_until(lambda: port.pipeline.records(port.output))
    assert [value for _, value, _ in records] == [b"committed"]
    port.pipeline.drain()


def test_a_transaction_that_outlives_its_membership_doubles_nothing(port):
    """A worker freezes in the middle of a batch, loses its partitions, and wakes."""
    port.pipeline.send(numbered(5))
    former, producer = port.consumer(), port.producer(transactional_id=port.topic)
    _, offsets = take(former, 5)
    producer.begin_transaction(offsets, former.group_metadata())
    producer.send(port.output, [None], [b"label"])
    producer.flush()
    former.close()

    def wake():
        time.sleep(4)
        producer.commit_transaction()

    successor, waking, read_again = port.consumer(), in_background(wake), 0
    while not waking.done():
        read_again += len(successor.poll(100, 0.2))
    if waking.exception():
        take(successor, 5 - read_again)
        assert port.pipeline.records(port.output) == []
    else:
        port.pipeline.send([b"next"])
        assert (read_again, take(successor, 1)[0]) == (0, [b"next"])


def test_a_commit_ends_in_time_though_the_client_ignores_its_timeout(port):
    producer, ended = port.producer(transactional_id=port.topic, kafka_timeout=3), threading.Event()
    client = producer._producer = Mock(wraps=producer._producer)
    client.send_offsets_to_transaction.side_effect = lambda *_: ended.wait(60)
    producer.begin_transaction({(port.topic, 0): 1}, object())
    with pytest.raises(KafkaError, match="commit a transaction: no answer in time"):
        producer.commit_transaction()
    assert not client.commit_transaction.called
    client.commit_transaction.side_effect = lambda *_: None
    ended.set()


def test_a_former_member_cannot_commit_a_transaction(port):
    port.pipeline.send(numbered(5))
    former = port.consumer()
    _, offsets = take(former, 5)
    membership = former.group_metadata()
    former.close()
    take(port.consumer(), 5)
    producer = port.producer(transactional_id=port.topic)
    producer.begin_transaction(offsets, membership)
    with pytest.raises(KafkaError, match=r"(?i)unknown.?member"):
        producer.send(port.output, [None], [b"twice"])
        producer.flush()
        producer.commit_transaction()
    assert (port.pipeline.records(port.output), port.pipeline.lag()) == ([], 5)


def test_flush_raises_when_the_broker_refuses_a_record(port):
    producer = port.producer(SizeLimits(record=5_000_000))
    producer.send(port.topic, [None], [bytes(2_000_000)])
    with pytest.raises(TooLargeError):
        producer.flush()


def test_writes_and_commits_raise_when_the_broker_does_not_answer(port, kafka):
    others = set(threading.enumerate())
    producer = port.producer(kafka_timeout=3)
    its_threads = set(threading.enumerate()) - others
    consumer = port.consumer(kafka_timeout=3)
    producer.send(port.topic, [None], [b"heard"])
    producer.flush()
    _, offsets = take(consumer, 1)
    kafka.freeze()
    try:
        producer.send(port.topic, [None], [b"unheard"])
        with pytest.raises(KafkaError, match="can't write"):
            producer.flush()
        with pytest.raises(KafkaError, match="can't commit"):
            consumer.commit(offsets)
        producer.close()
    finally:
        kafka.thaw()
    wait_until(lambda: not any(thread.is_alive() for thread in its_threads), timeout=60)


def test_a_broker_that_hangs_does_not_use_up_the_time_to_connect(kafka, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        port = silent.getsockname()[1]
        picks = itertools.count()

        def silent_one_first(brokers):
            wanted = next(picks) == 0
            return next(broker for broker in brokers if (broker.port == port) == wanted)

        monkeypatch.setattr("kafka.net.manager.random", Mock(wraps=random, choice=silent_one_first))
        settings = KafkaSettings(f"127.0.0.1:{port},{kafka.bootstrap}", kafka_timeout=6)
        with Cluster(settings) as cluster:
            assert cluster.partitions("none") == []
        assert next(picks) > 1


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"])
def test_sasl_over_tls(port, kafka, mechanism):
    login = {
        "kafka_bootstrap": kafka.secure_bootstrap,
        "kafka_ca_file": kafka.ca_file,
        "kafka_sasl_mechanism": mechanism,
        "kafka_username": kafka.username,
        "kafka_password": kafka.password,
    }
    producer = port.producer(**login)
    producer.send(port.topic, [None], [b"secret"])
    producer.flush()
    assert take(port.consumer(**login), 1)[0] == [b"secret"]


@pytest.mark.parametrize("one_file", [False, True])
def test_mutual_tls(port, kafka, tmp_path, one_file):
    (both := tmp_path / "both.pem").write_text(
        kafka.key_file.read_text() + kafka.cert_file.read_text()
    )
    login = {
        "kafka_bootstrap": kafka.mutual_bootstrap,
        "kafka_ca_file": kafka.ca_file,
        "kafka_cert_file": both if one_file else kafka.cert_file,
        "kafka_key_file": None if one_file else kafka.key_file,
    }
    producer = port.producer(**login)
    producer.send(port.topic, [None], [b"secret"])
    producer.flush()
    assert take(port.consumer(**login), 1)[0] == [b"secret"]


def test_mutual_tls_without_a_certificate_is_an_error_that_says_so(port, kafka):
    login = {"kafka_bootstrap": kafka.mutual_bootstrap, "kafka_ca_file": kafka.ca_file}
    with pytest.raises(KafkaError, match=r"(?i)certificate"):
        take(port.consumer(**login, kafka_timeout=2, kafka_session_timeout=1), 1)


def test_a_refused_login_is_an_error_and_not_an_idle_topic(port, kafka):
    login = {
        "kafka_bootstrap": kafka.secure_bootstrap,
        "kafka_ca_file": kafka.ca_file,
        "kafka_sasl_mechanism": "PLAIN",
        "kafka_username": kafka.username,
        "kafka_password": "wrong",
    }
    with pytest.raises(KafkaError, match=r"Authentication failed"):
        take(port.consumer(**login, kafka_timeout=3, kafka_session_timeout=1), 1)


def test_failed_connections_leave_no_thread_or_socket_behind(cli, monkeypatch):
    # Captured log records would keep the sockets alive.
    monkeypatch.setattr(logging.getLogger("kafka"), "propagate", False)

    def attempt():
        with pytest.raises(KafkaError, match="Connection refused"):
            Cluster(KafkaSettings(cli.closed_address, kafka_timeout=0.3)).partitions("any")
        return threading.active_count(), len(os.listdir("/dev/fd"))

    first, *_, last = (attempt() for _ in range(6))
    assert last[0] < first[0] + 3 and last[1] < first[1] + 3


def test_lag_counts_records_that_retention_took_unread(kafka):
    with ExitStack() as clients:
        port = Port(kafka, "kafka-python", clients)
        port.pipeline.send(numbered(10), keys=[b"same"] * 10)
        consumer = port.consumer()
        _, offsets = take(consumer, 2)
        consumer.commit(offsets)
        consumer.close()
        (place,) = offsets
        with KafkaAdminClient(bootstrap_servers=kafka.bootstrap) as admin:
            admin.delete_records({TopicPartition(*place): 7})
        with port.pipeline.cluster() as cluster:
            lag = cluster.lag(port.pipeline.names.worker_group, [port.topic])[place]
    assert (lag.lost, lag.waiting) == (5, 3)


def test_offsets_that_an_open_transaction_hides_are_an_error_that_says_so(port):
    port.pipeline.send(numbered(5))
    former, producer = port.consumer(), port.producer(transactional_id=port.topic)
    _, offsets = take(former, 5)
    producer.begin_transaction(offsets, former.group_metadata())
    if port.settings.kafka_client == "confluent":
        producer._producer.send_offsets_to_transaction(*producer._to_commit)
    else:
        producer._offsets_sent.result()
    former.close()
    with (
        patch.object(KafkaSettings, "offsets_timeout_ms", 1000),
        pytest.raises(KafkaError, match="a transaction may still be open"),
    ):
        take(port.consumer(), 1)


def test_small_topics_are_spread_over_members_on_either_client(port):
    topics = [f"{port.topic}.{number}" for number in range(4)]
    shares, done = {}, threading.Event()

    def be_a_member(client):
        """As a worker does: poll without a pause, and connect again if a join is lost."""
        settings = replace(port.settings, kafka_client=client)
        while not done.is_set():
            consumer = open_consumer(settings, port.topic, topics, spread=True)
            with suppress(KafkaError), closing(consumer):
                while not done.is_set():
                    consumer.poll(1, 0.5)
                    shares[client] = len(consumer.assignment())

    with port.pipeline.cluster() as cluster, ThreadPoolExecutor() as pool, ExitStack() as stack:
        stack.callback(done.set)
        cluster.create_topics(topics, 1, 1)
        # The first to join leads the group, and divides the partitions.
        (other,) = set(CLIENTS) - {port.settings.kafka_client}
        for client, expected in [(port.settings.kafka_client, [4]), (other, [2, 2])]:
            pool.submit(be_a_member, client)
            wait_until(lambda wanted=expected: [*shares.values()] == wanted, timeout=180)
