"""Writing with confluent-kafka."""

from collections.abc import Sequence
from typing import Any, cast

from confluent_kafka import KafkaError as Code
from confluent_kafka import KafkaException

from workers.kafka.confluent.clients import (
    LONGEST_SOCKET_MS,
    TOO_LARGE,
    new_producer,
    stamped,
    translated,
)
from workers.kafka.port import KafkaError, SizeLimits, TopicIds
from workers.kafka.waits import bounded, close_quietly
from workers.messages.records import Headers, Offsets
from workers.runtime.settings import KafkaSettings

_LARGEST_MESSAGE = 10**9  # the most that librdkafka accepts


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
                settings.transaction_timeout_ms - 100, LONGEST_SOCKET_MS
            )
        with translated(settings, "connect"):
            self._producer = new_producer(settings, options)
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
        with translated(self._settings, f"write to {topic}", topic):
            if headers and any(headers):
                for key, value, carried in zip(keys, values, headers, strict=True):
                    produce(topic, value, key, headers=cast(Any, carried))
            else:
                for key, value in zip(keys, values, strict=True):
                    produce(topic, value, key)

    def flush(self) -> None:
        with translated(self._settings, "write"):
            waiting = self._producer.flush(self._settings.kafka_timeout)
        if self._failures:
            # A refusal for size fails the other writes of its transaction too.
            error, topic = min(self._failures, key=lambda each: each[0].code() not in TOO_LARGE)
            with translated(self._settings, f"write to {topic}", topic):
                raise KafkaException(error)
        if waiting:
            raise KafkaError(self._settings.failure("write", "no answer in time"))

    def begin_transaction(
        self, offsets: Offsets, group_metadata: object, topic_ids: TopicIds = frozendict()
    ) -> None:
        self._to_commit = stamped(offsets, topic_ids), group_metadata
        with translated(self._settings, "begin a transaction"):
            self._producer.begin_transaction()

    def commit_transaction(self) -> None:
        timeout = self._settings.kafka_timeout

        def commit() -> None:
            self._producer.send_offsets_to_transaction(*self._to_commit, timeout)
            self._producer.commit_transaction(timeout)

        with translated(self._settings, "commit a transaction"):
            # After a broker's restart, librdkafka can wait for the group's coordinator for ever.
            bounded(2 * timeout, commit)

    def close(self) -> None:
        def close() -> None:
            self._producer.purge()
            self._producer.flush(0)

        close_quietly(close)
