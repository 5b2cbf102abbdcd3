"""The port on kafka-python."""

import logging
import threading
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, repeat
from typing import Any

from kafka import ConsumerRebalanceListener, KafkaConsumer, KafkaProducer, errors
from kafka.structs import MemberState, OffsetAndMetadata, TopicPartition

from workers.kafka.port import (
    FETCH_BYTES,
    LARGEST_RESPONSE,
    PARTITION_FETCH_BYTES,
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


def connection_options(settings: KafkaSettings) -> dict[str, Any]:
    version = settings.kafka_api_version
    return {
        "bootstrap_servers": settings.brokers,
        "client_id": "textcls",
        "api_version": tuple(map(int, version.split("."))) if version else None,
        "bootstrap_timeout_ms": settings.timeout_ms,
        "request_timeout_ms": settings.timeout_ms,
        "reconnect_backoff_max_ms": 1000,
        "security_protocol": settings.security_protocol,
        "ssl_context": settings.tls_context(),
        "sasl_mechanism": settings.kafka_sasl_mechanism,
        "sasl_plain_username": settings.kafka_username,
        "sasl_plain_password": settings.kafka_password,
    }


def new_consumer(settings: KafkaSettings, group: str | None) -> Any:
    return KafkaConsumer(
        **connection_options(settings),
        group_id=group,
        enable_auto_commit=False,
        auto_offset_reset="earliest",
        isolation_level="read_committed",
        session_timeout_ms=settings.session_timeout_ms,
        heartbeat_interval_ms=settings.heartbeat_ms,
        fetch_max_bytes=FETCH_BYTES,
        max_partition_fetch_bytes=PARTITION_FETCH_BYTES,
        receive_message_max_bytes=LARGEST_RESPONSE,
        metrics_enabled=False,
    )


def poll_batch(consumer: Any, max_records: int, timeout: float) -> Batch:
    polled = consumer.poll(timeout_ms=timeout * 1000, max_records=max_records)
    if not polled:
        return Batch()
    columns = zip(*chain.from_iterable(polled.values()), strict=True)
    topics, partitions, _, offsets, timestamps, _, keys, values, headers, *_ = columns
    return Batch(topics, partitions, offsets, timestamps, keys, values, headers)


@contextmanager
def translated(settings: KafkaSettings, action: str) -> Iterator[None]:
    try:
        yield
    except errors.CorruptRecordError as error:
        cause = str(error)
        if "UnicodeDecodeError" in cause:
            cause = "a header's name is not UTF-8; --kafka-client confluent reads past it"
        raise CorruptLogError(settings.failure(action, cause)) from None
    except (errors.MessageSizeTooLargeError, errors.RecordListTooLargeError) as error:
        raise TooLargeError(settings.failure(action, error)) from None
    except (errors.KafkaError, OSError) as error:
        raise KafkaError(settings.failure(action, str(error) or "no answer in time")) from None


@contextmanager
def connecting(settings: KafkaSettings) -> Iterator[None]:
    """Name why a connection failed: kafka-python only logs the cause, and then times out."""
    causes: list[Exception] = []

    def note(record: logging.LogRecord) -> bool:
        causes.extend(value for value in record.args or () if isinstance(value, Exception))
        return True

    logger = logging.getLogger("kafka.net.manager")
    logger.addFilter(note)
    try:
        yield
    except (errors.KafkaError, OSError) as error:
        hint = "check the address, and the TLS and SASL settings"
        refusals = [c for c in causes if isinstance(c, errors.SaslAuthenticationFailedError)]
        cause = (refusals or causes or [error])[0]
        raise KafkaError(settings.failure("connect", f"{cause} ({hint})")) from None
    finally:
        logger.removeFilter(note)


class _Assignments(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self) -> None:
        self.changed = threading.Event()

    def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        pass

    def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        self.changed.set()


class GroupConsumer:
    def __init__(self, settings: KafkaSettings, group: str, topics: Sequence[str]) -> None:
        self._settings = settings
        self._assignments = _Assignments()
        with connecting(settings):
            self._consumer = new_consumer(settings, group)
            self._consumer.subscribe(list(topics), listener=self._assignments)
        # A member that joins before it knows the partitions must join again: see `_is_member`.
        with suppress(errors.KafkaError):
            self._consumer.beginning_offsets([TopicPartition(t, 0) for t in topics], 2000)
        self._was_member = time.monotonic()

    def poll(self, max_records: int, timeout: float) -> Batch:
        with translated(self._settings, "read"):
            # A join that ends between two polls is thrown away, so give it time to end in one.
            timeout = timeout if self._is_member() else max(timeout, 1)
            batch = poll_batch(self._consumer, max_records, timeout)
            if not self._assignments.changed.is_set():
                return batch
            self._assignments.changed.clear()
            self._rewind()
            return Batch()

    def commit(self, offsets: Offsets) -> None:
        with translated(self._settings, "commit"):
            self._consumer.commit(positions(offsets), timeout_ms=self._settings.timeout_ms)

    def assignment(self) -> set[Partition]:
        return set(self._consumer.assignment())

    def group_metadata(self) -> object:
        return self._consumer.group_metadata()

    def close(self) -> None:
        with suppress(errors.KafkaError, OSError):
            bounded(CLOSE_SECONDS, lambda: self._consumer.close(autocommit=False, timeout_ms=2000))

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
        patience = self._settings.timeout_ms + self._settings.transaction_timeout_ms
        for partition in self._consumer.assignment():
            committed = self._consumer.committed(partition, timeout_ms=patience)
            if committed is None:
                self._consumer.seek_to_beginning(partition)
            else:
                self._consumer.seek(partition, committed)


class BatchProducer:
    def __init__(
        self, settings: KafkaSettings, limits: SizeLimits, transactional_id: str | None
    ) -> None:
        self._settings = settings
        self._unacknowledged: list[Any] = []
        with connecting(settings):
            self._producer = KafkaProducer(
                **connection_options(settings),
                enable_idempotence=True,
                transactional_id=transactional_id,
                transaction_timeout_ms=settings.transaction_timeout_ms,
                max_block_ms=settings.timeout_ms,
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
        from workers.kafka.partitioner import key_partitions  # numba, which readers do without

        carried: Iterable[Headers] = repeat(None)
        if headers and any(headers):
            # kafka-python can't write a null header value.
            carried = ([(name, value or b"") for name, value in h or ()] for h in headers)
        with translated(self._settings, f"write to {topic}"):
            partitions = key_partitions(keys, len(self._producer.partitions_for(topic)))
            sent = map(self._producer.send, repeat(topic), values, keys, carried, partitions)
            self._unacknowledged.extend(sent)

    def flush(self) -> None:
        futures, self._unacknowledged = self._unacknowledged, []
        with translated(self._settings, "write"):
            # What `flush` returns or raises says nothing of delivery; the futures do.
            with suppress(errors.KafkaError):
                self._producer.flush(self._settings.kafka_timeout)
            doubtful = [future for future in futures if not future.succeeded()]
            for future in sorted(doubtful, key=lambda future: not future.failed()):
                future.get(timeout=1)

    def begin_transaction(self) -> None:
        with translated(self._settings, "begin a transaction"):
            self._producer.begin_transaction()

    def commit_transaction(self, offsets: Offsets, group_metadata: object) -> None:
        def commit() -> None:
            self._producer.send_offsets_to_transaction(positions(offsets), group_metadata)
            self._producer.commit_transaction()

        with translated(self._settings, "commit a transaction"):
            bounded(self._settings.kafka_timeout, commit)

    def close(self) -> None:
        with suppress(errors.KafkaError, OSError):
            self._producer.close(timeout=0)


def positions(offsets: Offsets) -> dict[TopicPartition, OffsetAndMetadata]:
    return {TopicPartition(*place): OffsetAndMetadata(offset) for place, offset in offsets.items()}
