"""Reading with confluent-kafka."""

import threading
import time
from itertools import filterfalse
from operator import itemgetter
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, KafkaException, Message, TopicPartition
from confluent_kafka import KafkaError as Code

from workers.kafka.confluent.clients import new_consumer, stamped, translated
from workers.kafka.consumer import Consumer
from workers.kafka.port import METADATA_MS, KafkaError, gather
from workers.kafka.waits import bounded, close_quietly
from workers.messages.records import Batch, Offsets, Partition
from workers.runtime.settings import KafkaSettings


class PlainReader:
    """Reads committed records from `starts` on, in no group. `positions` says how far it has got.

    Unlike kafka-python, it can read every record: see `HeaderNameError`.
    """

    def __init__(self, settings: KafkaSettings, starts: Offsets) -> None:
        self.positions, self._settings = dict(starts), settings
        group = {"group.id": "textcls.reader"}  # required, but never joined
        with translated(settings, "connect"):
            self._consumer = new_consumer(settings, group)
            self._consumer.assign([TopicPartition(*place, at) for place, at in starts.items()])

    def poll(self) -> Batch:
        with translated(self._settings, "read"):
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
            "partition.assignment.strategy": "roundrobin,range"
            if self._spread
            else "range,roundrobin",
            "session.timeout.ms": settings.session_timeout_ms,
            "heartbeat.interval.ms": settings.heartbeat_ms,
            "max.poll.interval.ms": settings.poll_interval_ms,
            "topic.metadata.refresh.interval.ms": METADATA_MS,
            "metadata.max.age.ms": 900_000,  # or else three refreshes, which an outage outlasts
        }
        with translated(settings, "connect"):
            self._consumer = new_consumer(settings, options)
            self._consumer.subscribe(topics, on_assign=self._on_assign, on_revoke=self._on_revoke)

    def _read(self, max_records: int, timeout: float) -> Batch:
        with translated(self._settings, "read"):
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
                    offsets=stamped(offsets, self.topic_ids), asynchronous=False
                )

        with translated(self._settings, "commit"):
            for result in bounded(timeout or self._settings.kafka_timeout, commit):
                if result.error:
                    raise KafkaException(result.error)

    def start_commit(self, offsets: Offsets) -> None:
        with translated(self._settings, "commit"):
            self._consumer.commit(offsets=stamped(offsets, self.topic_ids), asynchronous=True)

    def assignment(self) -> set[Partition]:
        with translated(self._settings, "read"):
            return {(place.topic, place.partition) for place in self._consumer.assignment()}

    def group_metadata(self) -> object:
        with translated(self._settings, "read"):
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
        try:
            starts = consumer.committed(partitions, seconds) if partitions else []
        except KafkaException as error:
            if error.args[0].code() in (Code._TIMED_OUT, Code.UNSTABLE_OFFSET_COMMIT):
                raise self._offsets_unread() from None
            raise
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
