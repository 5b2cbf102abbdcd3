"""The port on kafka-python."""

import threading
import time
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from itertools import repeat
from typing import Any

from kafka import ConsumerRebalanceListener, KafkaProducer, errors
from kafka.coordinator.assignors.range import RangePartitionAssignor
from kafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from kafka.structs import MemberState, TopicPartition

from workers.kafka.consumer import Consumer
from workers.kafka.kafka_python_clients import (
    connect,
    new_consumer,
    poll_batch,
    positions,
    translated,
)
from workers.kafka.port import KafkaError, SizeLimits, TopicIds
from workers.kafka.waits import bounded, close_quietly, in_background
from workers.messages.records import Batch, Headers, Offsets, Partition
from workers.runtime.settings import KafkaSettings
lazy from workers.kafka.partitioner import key_partitions

_SPREADING = RoundRobinPartitionAssignor, RangePartitionAssignor


class _Assignments(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self) -> None:
        self.changed = threading.Event()
        self.revoked = False

    def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        self.revoked = True

    def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        self.changed.set()
        self.revoked = False


class GroupConsumer(Consumer):
    def _join(self, group: str, topics: list[str]) -> None:
        self._assignments = _Assignments()
        options = {"partition_assignment_strategy": _SPREADING} if self._spread else {}
        self._consumer = new_consumer(self._settings, group, **options)
        self._consumer.subscribe(topics, listener=self._assignments)
        # A member that joins before it knows the partitions must join again: see `_is_member`.
        with suppress(errors.KafkaError):
            self._consumer.beginning_offsets([TopicPartition(t, 0) for t in topics], 2000)
        self._was_member = time.monotonic()

    def _read(self, max_records: int, timeout: float) -> Batch:
        with translated(self._settings, "read"):
            # A join that ends between two polls is thrown away, so give it time to end in one.
            timeout = timeout if self._is_member() else max(timeout, 1)
            batch = poll_batch(self._consumer, max_records, timeout)
            if self._assignments.revoked:
                return Batch()  # whoever gets its partitions reads it again
            if not self._assignments.changed.is_set():
                return batch
            self._assignments.changed.clear()
            self._rewind()
            return Batch()

    def _positions(self) -> Offsets:
        with translated(self._settings, "read"):
            if not self._is_member() or self._assignments.revoked:
                return {}
            found = {place: self._consumer.position(place, 0) for place in self.assignment()}
        is_current = not self._assignments.changed.is_set()
        return {place: at for place, at in found.items() if at is not None and is_current}

    def commit(self, offsets: Offsets, timeout: float | None = None) -> None:
        seconds = timeout or self._settings.kafka_timeout
        with translated(self._settings, "commit"):
            self._consumer.commit(positions(offsets, self.topic_ids), timeout_ms=1000 * seconds)

    def start_commit(self, offsets: Offsets) -> None:
        def note(_: object, answer: object) -> None:
            if not isinstance(answer, BaseException):
                self.confirmed |= offsets

        with translated(self._settings, "commit"):
            self._consumer.commit_async(positions(offsets, self.topic_ids), note)

    def assignment(self) -> set[Partition]:
        return set(self._consumer.assignment())

    def group_metadata(self) -> object:
        return self._consumer.group_metadata()

    def close(self) -> None:
        close_quietly(lambda: self._consumer.close(autocommit=False, timeout_ms=2000))
        super().close()

    def _is_member(self) -> bool:
        """Raise if joining takes too long.

        When a leader joins again for new partitions and the poll ends first, kafka-python never
        completes the join, and reads nothing from then on.
        """
        settings, now = self._settings, time.monotonic()
        if self._consumer.group_metadata().state == MemberState.STABLE:
            self._was_member = now
            return True
        if now - self._was_member > settings.join_timeout:
            raise KafkaError(settings.failure("join the group", "no answer in time"))
        return False

    def _rewind(self) -> None:
        # kafka-python keeps its place in a partition that it gets back, although another member
        # may have read on meanwhile. The wait covers a dead member's open transaction.
        patience = self._settings.offsets_timeout_ms
        for partition in self._consumer.assignment():
            try:
                committed = self._consumer.committed(partition, metadata=True, timeout_ms=patience)
            except errors.KafkaTimeoutError, errors.UnstableOffsetCommitError:
                raise self._offsets_unread() from None
            if committed is None or not self._trusts(partition.topic, committed.metadata):
                self._consumer.seek_to_beginning(partition)
            else:
                self._consumer.seek(partition, committed.offset)


class BatchProducer:
    def __init__(
        self, settings: KafkaSettings, limits: SizeLimits, transactional_id: str | None
    ) -> None:
        self._settings = settings
        self._unacknowledged: list[tuple[str, list[Any]]] = []
        self._producer = connect(
            KafkaProducer,
            settings,
            enable_idempotence=True,
            transactional_id=transactional_id,
            transaction_timeout_ms=settings.transaction_timeout_ms,
            max_block_ms=settings.timeout_ms,
            delivery_timeout_ms=max(120_000, 2 * settings.timeout_ms),
            max_request_size=limits.record,
            batch_size=limits.batch,
            linger_ms=50,  # `flush` doesn't wait for it
            metrics_enabled=False,
        )
        if transactional_id:
            try:
                with translated(settings, "start transactions"):
                    self._producer.init_transactions()
            except KafkaError:
                self.close()
                raise

    def send(
        self,
        topic: str,
        keys: Sequence[bytes | None],
        values: Sequence[bytes],
        headers: Sequence[Headers] | None = None,
    ) -> None:
        carried: Iterable[Headers] = repeat(None)
        if headers and any(headers):
            # kafka-python can't write a null header value.
            carried = ([(name, value or b"") for name, value in h or ()] for h in headers)
        with translated(self._settings, f"write to {topic}", topic):
            partitions = key_partitions(keys, len(self._producer.partitions_for(topic)))
            now = repeat(int(time.time() * 1000))
            sent = map(self._producer.send, repeat(topic), values, keys, carried, partitions, now)
            self._unacknowledged.append((topic, list(sent)))

    def flush(self) -> None:
        sent, self._unacknowledged = self._unacknowledged, []
        # What `flush` returns or raises says nothing of delivery; the futures do.
        with translated(self._settings, "write"), suppress(errors.KafkaError):
            self._producer.flush(self._settings.kafka_timeout)
        doubtful = [(topic, f) for topic, futures in sent for f in futures if not f.succeeded()]
        for topic, future in sorted(doubtful, key=lambda pair: _blame(pair[1])):
            with translated(self._settings, f"write to {topic}", topic):
                future.get(timeout=1)

    def begin_transaction(
        self, offsets: Offsets, group_metadata: object, topic_ids: TopicIds = frozendict()
    ) -> None:
        producer = self._producer
        with translated(self._settings, "begin a transaction"):
            producer.begin_transaction()
        # Two round trips, made while the caller works. The offsets count only once it commits.
        self._offsets_sent = in_background(
            lambda: producer.send_offsets_to_transaction(
                positions(offsets, topic_ids), group_metadata
            )
        )

    def commit_transaction(self) -> None:
        with translated(self._settings, "commit a transaction"):
            self._offsets_sent.result(self._settings.kafka_timeout)
            bounded(self._settings.kafka_timeout, self._producer.commit_transaction)

    def close(self) -> None:
        def close_later() -> None:
            self._producer.flush()
            self._producer.close(timeout=0)

        try:
            self._producer.close(timeout=0)
        except errors.KafkaError, OSError:
            # One that holds unanswered records won't close until they arrive or expire.
            in_background(close_later)


def _blame(future: Any) -> int:
    """Sort a refusal for size first: it fails the other writes of its transaction too."""
    if not future.failed():
        return 2
    too_large = errors.MessageSizeTooLargeError, errors.RecordListTooLargeError
    return 0 if isinstance(future.exception, too_large) else 1
