"""The port on confluent-kafka."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import filterfalse
from operator import itemgetter
from typing import Any, cast

import confluent_kafka
from confluent_kafka import OFFSET_BEGINNING, KafkaException, Message, TopicPartition
from confluent_kafka import KafkaError as Code

from workers.kafka.consumer import Consumer
from workers.kafka.port import (
    LARGEST_RESPONSE,
    METADATA_MS,
    CorruptLogError,
    KafkaError,
    SizeLimits,
    TooLargeError,
    TopicIds,
    gather,
    stamp,
)
from workers.kafka.waits import bounded, close_quietly
from workers.messages.records import Batch, Headers, Offsets, Partition
from workers.runtime.settings import KafkaSettings

# Without a handler, a command's one-line error would follow a page of retries.
_LOGGER = logging.getLogger("kafka.librdkafka")
_LOGGER.addHandler(logging.NullHandler())

_TOO_LARGE = Code.MSG_SIZE_TOO_LARGE, Code.RECORD_LIST_TOO_LARGE
_CORRUPT = Code._BAD_MSG, Code._BAD_COMPRESSION
# The most that librdkafka accepts.
_LARGEST_MESSAGE = 10**9
_LONGEST_SOCKET_MS = 300_000
# librdkafka expands a whole fetch at once, however full its queue is, so fetches are small.
_FETCH_BYTES = 64 * 1024
_DIAGNOSIS_SECONDS = 1.5


def connection_options(settings: KafkaSettings) -> dict[str, Any]:
    options = {
        "bootstrap.servers": ",".join(settings.brokers),
        "client.id": "textcls",
        "logger": _LOGGER,
        "reconnect.backoff.max.ms": 1000,
        "socket.timeout.ms": min(settings.timeout_ms, _LONGEST_SOCKET_MS),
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


def connection_failure(settings: KafkaSettings) -> str | None:
    """Try to connect, and return the cause if that fails. kafka-python only logs that."""
    errors: list[Code] = []
    deadline = time.monotonic() + min(_DIAGNOSIS_SECONDS, settings.kafka_timeout)
    with suppress(KafkaException):
        options = connection_options(settings) | {"error_cb": errors.append}
        client = confluent_kafka.Producer(options)
        while time.monotonic() < deadline:
            client.poll(0.05)
            # A refused login can look like a broken connection at first, so those are waited out.
            for error in errors:
                if error.code() in (Code._AUTHENTICATION, Code._SSL, Code._RESOLVE):
                    return error.str()
    return next((error.str() for error in errors if error.code() != Code._ALL_BROKERS_DOWN), None)


def reading_options(settings: KafkaSettings) -> dict[str, Any]:
    return connection_options(settings) | {
        "group.protocol": "classic",  # the other refuses a client's own session timeout
        "enable.auto.commit": False,
        "enable.auto.offset.store": False,
        "enable.partition.eof": True,
        "auto.offset.reset": "earliest",
        "isolation.level": "read_committed",
        "check.crcs": True,
        "fetch.max.bytes": _FETCH_BYTES,
        "max.partition.fetch.bytes": _FETCH_BYTES,
        "message.max.bytes": _FETCH_BYTES,  # only bounds requests, but may not exceed a fetch
        "receive.message.max.bytes": LARGEST_RESPONSE,
        "queued.max.messages.kbytes": 16 * 1024,
        "queued.min.messages": 20_000,
        # By default a full queue stops fetching for a second, and it drains far sooner.
        "fetch.queue.backoff.ms": 5,
    }


@contextmanager
def _translated(settings: KafkaSettings, action: str, topic: str | None = None) -> Iterator[None]:
    try:
        yield
    except KafkaException as exception:
        error = exception.args[0]
        message = settings.failure(action, error.str())
        if error.code() in _TOO_LARGE:
            raise TooLargeError(message, topic) from None
        raise (CorruptLogError if error.code() in _CORRUPT else KafkaError)(message) from None
    except TimeoutError:
        raise KafkaError(settings.failure(action, "no answer in time")) from None


class PlainReader:
    """Reads committed records from `starts` on, in no group. `positions` says how far it has got.

    Unlike kafka-python, it can read every record: see `HeaderNameError`.
    """

    def __init__(self, settings: KafkaSettings, starts: Offsets) -> None:
        self.positions, self._settings = dict(starts), settings
        group = {"group.id": "textcls.reader"}  # required, but never joined
        with _translated(settings, "connect"):
            self._consumer = confluent_kafka.Consumer(reading_options(settings) | group)
            self._consumer.assign([TopicPartition(*place, at) for place, at in starts.items()])

    def poll(self) -> Batch:
        with _translated(self._settings, "read"):
            if (first := self._consumer.poll(0.2)) is None:
                return Batch()
            batch, ends = _read_from(first, self._consumer, 5000, Code.GROUP_AUTHORIZATION_FAILED)
        for place, offset in (*ends.items(), *batch.next_offsets().items()):
            self.positions[place] = max(self.positions[place], offset)
        return batch

    def close(self) -> None:
        close_quietly(self._consumer.close)


class GroupConsumer(Consumer):
    def _join(self, group: str, topics: list[str]) -> None:
        settings = self._settings
        self._ends: Offsets = {}
        self._revoked = False
        # Closing must not free the client under a commit that was given up on.
        self._in_use = threading.Lock()
        self._joining_since: float | None = time.monotonic()
        self._last_error = "no answer in time"
        options = {
            "error_cb": self._on_error,
            "on_commit": self._on_commit,
            "group.id": group,
            "session.timeout.ms": settings.session_timeout_ms,
            "heartbeat.interval.ms": settings.heartbeat_ms,
            "max.poll.interval.ms": settings.poll_interval_ms,
            "topic.metadata.refresh.interval.ms": METADATA_MS,
            "metadata.max.age.ms": 900_000,  # or else three refreshes, which an outage outlasts
        }
        with _translated(settings, "connect"):
            self._consumer = confluent_kafka.Consumer(reading_options(settings) | options)
            self._consumer.subscribe(topics, on_assign=self._on_assign, on_revoke=self._on_revoke)

    def _read(self, max_records: int, timeout: float) -> Batch:
        with _translated(self._settings, "read"):
            # `consume` would wait for a full batch.
            first = self._consumer.poll(timeout)
            if first is None:
                self._check_joining()
                return Batch()
            self._revoked = False
            batch, ends = _read_from(first, self._consumer, max_records)
            if not self._revoked:
                self._ends |= ends
                return batch
            if self.assignment():
                raise KafkaError("Kafka: partitions changed hands twice in one read")
            return Batch()

    def _positions(self) -> Offsets:
        ends, self._ends = self._ends, {}
        return ends

    def commit(self, offsets: Offsets, timeout: float | None = None) -> None:
        def commit() -> list[TopicPartition]:
            with self._in_use:
                return self._consumer.commit(
                    offsets=_stamped(offsets, self.topic_ids), asynchronous=False
                )

        with _translated(self._settings, "commit"):
            for result in bounded(timeout or self._settings.kafka_timeout, commit):
                if result.error:
                    raise KafkaException(result.error)

    def start_commit(self, offsets: Offsets) -> None:
        with _translated(self._settings, "commit"):
            self._consumer.commit(offsets=_stamped(offsets, self.topic_ids), asynchronous=True)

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

        close_quietly(close)
        super().close()

    def _on_revoke(self, consumer: object, partitions: object) -> None:
        self._revoked, self._joining_since = True, time.monotonic()
        self._ends.clear()

    def _on_assign(self, consumer: Any, partitions: list[TopicPartition]) -> None:
        seconds = self._settings.offsets_timeout_ms / 1000
        starts = consumer.committed(partitions, seconds) if partitions else []
        for start in starts:
            if start.error:
                raise KafkaException(start.error)
            if not self._trusts(start.topic, start.metadata):
                start.offset = OFFSET_BEGINNING
        consumer.assign(starts)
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
        self._failures: list[tuple[Code, str]] = []
        report = self._failures.append
        options: dict[str, Any] = {
            "enable.idempotence": True,
            "partitioner": "murmur2_random",
            "message.max.bytes": min(max(limits.record, 1000), _LARGEST_MESSAGE),
            "batch.size": limits.batch,
            "linger.ms": 10,  # the broker writes while the caller works; `flush` doesn't wait
            # The caller bounds what is in flight, by flushing each batch.
            "queue.buffering.max.messages": 0,
            "delivery.report.only.error": True,
            "on_delivery": lambda error, message: report((error, message.topic())),
        }
        if transactional_id:
            options["transactional.id"] = transactional_id
            options["transaction.timeout.ms"] = settings.transaction_timeout_ms
            options["socket.timeout.ms"] = min(
                settings.transaction_timeout_ms - 100, _LONGEST_SOCKET_MS
            )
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
        with _translated(self._settings, f"write to {topic}", topic):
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
            # A refusal for size fails the other writes of its transaction too.
            error, topic = min(self._failures, key=lambda each: each[0].code() not in _TOO_LARGE)
            with _translated(self._settings, f"write to {topic}", topic):
                raise KafkaException(error)
        if waiting:
            raise KafkaError(self._settings.failure("write", "no answer in time"))

    def begin_transaction(
        self, offsets: Offsets, group_metadata: object, topic_ids: TopicIds = frozendict()
    ) -> None:
        self._to_commit = _stamped(offsets, topic_ids), group_metadata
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

        close_quietly(close)


def _read_from(
    first: Message, consumer: Any, max_records: int, harmless: int | None = None
) -> tuple[Batch, Offsets]:
    """Return the records, and the ends that were reached, which may lie past aborted records."""
    rest = gather(
        lambda n: consumer.consume(n, 0), lambda some: sum(map(len, some)), max_records - 1
    )
    messages: list[Any] = [first, *rest]
    ends: Offsets = {}
    events: list[Any] = list(filter(Message.error, messages))
    for event in events:
        if event.error().code() == Code._PARTITION_EOF:
            ends[event.topic(), event.partition()] = event.offset()
        elif event.error().code() != harmless:
            raise KafkaException(event.error())
    return _to_batch(list(filterfalse(Message.error, messages)) if events else messages), ends


def _to_batch(messages: list[Message]) -> Batch:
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


def _stamped(offsets: Offsets, topic_ids: TopicIds) -> list[TopicPartition]:
    return [
        TopicPartition(topic, partition, offset, stamp(topic_ids.get(topic)))
        for (topic, partition), offset in offsets.items()
    ]
