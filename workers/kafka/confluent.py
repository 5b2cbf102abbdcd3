"""The port on confluent-kafka."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from operator import itemgetter
from typing import Any, cast

import confluent_kafka
from confluent_kafka import KafkaError as Code
from confluent_kafka import KafkaException, Message, TopicPartition

from workers.kafka.port import (
    FETCH_BYTES,
    LARGEST_RESPONSE,
    Batch,
    CorruptLogError,
    Headers,
    KafkaError,
    Offsets,
    Partition,
    SizeLimits,
    TooLargeError,
)
from workers.kafka.waits import CLOSE_SECONDS, bounded
from workers.settings import KafkaSettings

# Without a handler, a command's one-line error would follow a page of retries.
_LOGGER = logging.getLogger("kafka.librdkafka")
_LOGGER.addHandler(logging.NullHandler())

_ERRORS = {
    Code.MSG_SIZE_TOO_LARGE: TooLargeError,
    Code.RECORD_LIST_TOO_LARGE: TooLargeError,
    Code._BAD_MSG: CorruptLogError,
    Code._BAD_COMPRESSION: CorruptLogError,
}


def connection_options(settings: KafkaSettings) -> dict[str, Any]:
    options = {
        "bootstrap.servers": ",".join(settings.brokers),
        "client.id": "textcls",
        "logger": _LOGGER,
        "reconnect.backoff.max.ms": 1000,
        "socket.timeout.ms": settings.timeout_ms,
        "socket.nagle.disable": True,
        "enable.metrics.push": False,
        "security.protocol": settings.security_protocol,
        "ssl.ca.location": settings.kafka_ca_file,
        "ssl.certificate.location": settings.kafka_cert_file,
        "ssl.key.location": settings.kafka_key_file or settings.kafka_cert_file,
        "sasl.mechanism": settings.kafka_sasl_mechanism,
        "sasl.username": settings.kafka_username,
        "sasl.password": settings.kafka_password,
    }
    return {name: value for name, value in options.items() if value is not None}


@contextmanager
def _translated(settings: KafkaSettings, action: str) -> Iterator[None]:
    try:
        yield
    except KafkaException as exception:
        error = exception.args[0]
        kind = _ERRORS.get(error.code(), KafkaError)
        raise kind(settings.failure(action, error.str())) from None
    except TimeoutError:
        raise KafkaError(settings.failure(action, "no answer in time")) from None


class GroupConsumer:
    def __init__(self, settings: KafkaSettings, group: str, topics: Sequence[str]) -> None:
        self._settings = settings
        self.confirmed: Offsets = {}
        self._revoked = False
        # Closing must not free the client under a commit that was given up on.
        self._in_use = threading.Lock()
        self._joining_since: float | None = time.monotonic()
        self._last_error = "no answer in time"
        options = {
            "error_cb": self._on_error,
            "on_commit": self._on_commit,
            "group.id": group,
            "enable.auto.commit": False,
            "enable.auto.offset.store": False,
            "auto.offset.reset": "earliest",
            "isolation.level": "read_committed",
            "check.crcs": True,
            "session.timeout.ms": settings.session_timeout_ms,
            "heartbeat.interval.ms": settings.heartbeat_ms,
            "fetch.max.bytes": FETCH_BYTES,
            "max.partition.fetch.bytes": FETCH_BYTES,
            "receive.message.max.bytes": LARGEST_RESPONSE,
            "queued.max.messages.kbytes": 16 * 1024,
            "queued.min.messages": 20_000,
            # By default a full queue stops fetching for a second, and it drains far sooner.
            "fetch.queue.backoff.ms": 5,
        }
        with _translated(settings, "connect"):
            self._consumer = confluent_kafka.Consumer(connection_options(settings) | options)
            self._consumer.subscribe(
                list(topics), on_assign=self._on_assign, on_revoke=self._on_revoke
            )

    def poll(self, max_records: int, timeout: float) -> Batch:
        with _translated(self._settings, "read"):
            # `consume` would wait for a full batch.
            first = self._consumer.poll(timeout)
            if first is None:
                self._check_joining()
                return Batch()
            self._revoked = False
            messages = [first, *self._consumer.consume(max_records - 1, 0)]
            for error in filter(None, map(Message.error, messages)):
                raise KafkaException(error)
            if self._revoked and self.assignment():
                raise KafkaError("Kafka: partitions changed hands twice in one read")
            return Batch() if self._revoked else to_batch(messages)

    def commit(self, offsets: Offsets, timeout: float | None = None) -> None:
        def commit() -> list[TopicPartition]:
            with self._in_use:
                return self._consumer.commit(offsets=_positions(offsets), asynchronous=False)

        with _translated(self._settings, "commit"):
            for result in bounded(timeout or self._settings.kafka_timeout, commit):
                if result.error:
                    raise KafkaException(result.error)

    def start_commit(self, offsets: Offsets) -> None:
        with _translated(self._settings, "commit"):
            self._consumer.commit(offsets=_positions(offsets), asynchronous=True)

    def assignment(self) -> set[Partition]:
        with _translated(self._settings, "read"):
            return {(place.topic, place.partition) for place in self._consumer.assignment()}

    def group_metadata(self) -> object:
        with _translated(self._settings, "read"):
            return self._consumer.consumer_group_metadata()

    def close(self) -> None:
        def close() -> None:
            with self._in_use:
                self._consumer.close()

        with suppress(KafkaException, TimeoutError):
            bounded(CLOSE_SECONDS, close)

    def _on_revoke(self, consumer: object, partitions: object) -> None:
        self._revoked, self._joining_since = True, time.monotonic()

    def _on_assign(self, consumer: object, partitions: object) -> None:
        self._joining_since, self._last_error = None, "no answer in time"

    def _on_commit(self, error: Code | None, places: list[TopicPartition]) -> None:
        if not error:
            self.confirmed |= {(p.topic, p.partition): p.offset for p in places if not p.error}

    def _on_error(self, error: Code) -> None:
        if error.code() != Code._ALL_BROKERS_DOWN:
            self._last_error = error.str()

    def _check_joining(self) -> None:
        """librdkafka retries a refused login for ever, and polls as if the topic were idle."""
        since = self._joining_since
        if since is not None and time.monotonic() - since > self._settings.join_timeout:
            raise KafkaError(self._settings.failure("join the group", self._last_error))


class BatchProducer:
    def __init__(
        self, settings: KafkaSettings, limits: SizeLimits, transactional_id: str | None
    ) -> None:
        self._settings = settings
        # The callback holds the list, not `self`: librdkafka's threads end when `self` is dropped.
        self._failures: list[Code] = []
        report = self._failures.append
        options: dict[str, Any] = {
            "enable.idempotence": True,
            "partitioner": "murmur2_random",
            "message.max.bytes": max(limits.record, 1000),
            "batch.size": limits.batch,
            "linger.ms": 10,  # the broker writes while the caller works; `flush` doesn't wait
            # The caller bounds what is in flight, by flushing each batch.
            "queue.buffering.max.messages": 0,
            "delivery.report.only.error": True,
            "on_delivery": lambda error, message: report(error),
        }
        if transactional_id:
            options["transactional.id"] = transactional_id
            options["transaction.timeout.ms"] = settings.transaction_timeout_ms
            options["socket.timeout.ms"] = settings.transaction_timeout_ms - 100
        with _translated(settings, "connect"):
            self._producer = confluent_kafka.Producer(connection_options(settings) | options)
            if transactional_id:
                self._producer.init_transactions(settings.kafka_timeout)

    def send(
        self,
        topic: str,
        keys: Sequence[bytes | None],
        values: Sequence[bytes],
        headers: Sequence[Headers] | None = None,
    ) -> None:
        produce = self._producer.produce
        with _translated(self._settings, f"write to {topic}"):
            if headers and any(headers):
                for key, value, carried in zip(keys, values, headers, strict=True):
                    produce(topic, value, key, headers=cast(Any, carried))
            else:
                for key, value in zip(keys, values, strict=True):
                    produce(topic, value, key)

    def flush(self) -> None:
        with _translated(self._settings, "write"):
            waiting = self._producer.flush(self._settings.kafka_timeout)
            if self._failures:
                raise KafkaException(self._failures[0])
        if waiting:
            raise KafkaError(self._settings.failure("write", "no answer in time"))

    def begin_transaction(self, offsets: Offsets, group_metadata: object) -> None:
        self._to_commit = _positions(offsets), group_metadata
        with _translated(self._settings, "begin a transaction"):
            self._producer.begin_transaction()

    def commit_transaction(self) -> None:
        timeout = self._settings.kafka_timeout

        def commit() -> None:
            self._producer.send_offsets_to_transaction(*self._to_commit, timeout)
            self._producer.commit_transaction(timeout)

        with _translated(self._settings, "commit a transaction"):
            # After a broker's restart, librdkafka can wait for the group's coordinator for ever.
            bounded(2 * timeout, commit)

    def close(self) -> None:
        def close() -> None:
            self._producer.purge()
            self._producer.flush(0)

        with suppress(KafkaException, TimeoutError):
            bounded(CLOSE_SECONDS, close)


def to_batch(messages: list[Message]) -> Batch:
    def column(accessor: Any) -> list[Any]:
        return list(map(accessor, messages))

    return Batch(
        column(Message.topic),
        column(Message.partition),
        column(Message.offset),
        list(map(itemgetter(1), map(Message.timestamp, messages))),
        column(Message.key),
        column(Message.value),
        _headers(messages),
    )


def _headers(messages: list[Message]) -> list[Any]:
    """A message has none if a header's name isn't UTF-8, which brokers don't check."""
    found: list[Any] = []
    # One pass: asked again, such a message returns a broken tuple that crashes Python.
    unread = map(Message.headers, messages)
    while len(found) < len(messages):
        try:
            found.extend(unread)
        except UnicodeDecodeError, SystemError:
            found.append(None)
    return found


def _positions(offsets: Offsets) -> list[TopicPartition]:
    return [TopicPartition(*place, offset) for place, offset in offsets.items()]
