"""Making kafka-python's clients, and reading their records and errors."""

import gc
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from operator import attrgetter
from typing import Any

from kafka import KafkaConsumer, errors
from kafka.net.compat import KafkaNetClient
from kafka.structs import OffsetAndMetadata, TopicPartition

from workers.kafka.fallback import HeaderNameError
from workers.kafka.port import (
    FETCH_BYTES,
    LARGEST_RESPONSE,
    METADATA_MS,
    Batch,
    CorruptLogError,
    KafkaError,
    Offsets,
    TooLargeError,
    TopicIds,
    gather,
    stamp,
)
from workers.kafka.waits import CLOSE_SECONDS, bounded
from workers.settings import KafkaSettings

_SHORT_TRIES = 4
_SIZES = attrgetter("serialized_key_size", "serialized_value_size", "serialized_header_size")


def connect(kind: Any, settings: KafkaSettings, **options: Any) -> Any:
    """Return a new client.

    kafka-python picks a broker at random and waits for it alone, so one that hangs would use up all
    the time. Given several brokers, a few short tries come first.
    """
    for _ in range(_SHORT_TRIES if len(settings.brokers) > 1 else 0):
        with suppress(KafkaError):
            return _connect(
                kind, settings, bootstrap_timeout_ms=settings.timeout_ms // 6, **options
            )
    return _connect(kind, settings, bootstrap_timeout_ms=settings.timeout_ms, **options)


def _connect(kind: Any, settings: KafkaSettings, **options: Any) -> Any:
    """A client that can't connect only logs the cause, and leaves its thread and sockets behind."""
    causes: list[Exception] = []
    networks: list[Any] = []

    def note(record: logging.LogRecord) -> bool:
        causes.extend(value for value in record.args or () if isinstance(value, Exception))
        return True

    def network(**config: Any) -> Any:
        networks.append(KafkaNetClient(**config))
        return networks[-1]

    logger = logging.getLogger("kafka.net.manager")
    logger.addFilter(note)
    try:
        return kind(**_connection_options(settings), **options, kafka_client=network)
    except (errors.KafkaError, OSError) as error:
        refusals = [c for c in causes if isinstance(c, errors.SaslAuthenticationFailedError)]
        cause = f"{(refusals or causes or [error])[0]} (check the address, TLS and SASL settings)"
        if settings.kafka_sasl_mechanism and "socket disconnected" in cause:
            # The broker's refusal is lost when it arrives together with the end of the connection.
            cause = "the broker hung up, as it does when it refuses a login"
    finally:
        logger.removeFilter(note)
    causes.clear()
    while networks:
        with suppress(errors.KafkaError, OSError):
            bounded(CLOSE_SECONDS, networks.pop().close)
    gc.collect()
    raise KafkaError(settings.failure("connect", cause))


def _connection_options(settings: KafkaSettings) -> dict[str, Any]:
    version = settings.kafka_api_version
    return {
        "bootstrap_servers": settings.brokers,
        "client_id": "textcls",
        "api_version": tuple(map(int, version.split("."))) if version else None,
        "request_timeout_ms": settings.timeout_ms,
        "connections_max_idle_ms": 540_000 + settings.timeout_ms,
        "reconnect_backoff_max_ms": 1000,
        "security_protocol": settings.security_protocol,
        "ssl_context": settings.tls_context(),
        "sasl_mechanism": settings.kafka_sasl_mechanism,
        "sasl_plain_username": settings.kafka_username,
        "sasl_plain_password": settings.kafka_password,
    }


def new_consumer(settings: KafkaSettings, group: str | None) -> Any:
    return connect(
        KafkaConsumer,
        settings,
        group_id=group,
        enable_auto_commit=False,
        auto_offset_reset="earliest",
        isolation_level="read_committed",
        session_timeout_ms=settings.session_timeout_ms,
        heartbeat_interval_ms=settings.heartbeat_ms,
        max_poll_interval_ms=settings.poll_interval_ms,
        metadata_max_age_ms=METADATA_MS,
        fetch_max_bytes=FETCH_BYTES,
        max_partition_fetch_bytes=FETCH_BYTES,
        # While one partition has records in hand, only the others are fetched. If those are idle,
        # the busy one waits this long for its turn.
        fetch_max_wait_ms=20,
        receive_message_max_bytes=LARGEST_RESPONSE,
        metrics_enabled=False,
    )


def close_producer(producer: Any) -> None:
    """One that holds unanswered records won't close, so it is closed once they arrive or expire."""

    def close_later() -> None:
        with suppress(errors.KafkaError, OSError):
            producer.flush()
            producer.close(timeout=0)

    try:
        producer.close(timeout=0)
    except errors.KafkaError, OSError:
        threading.Thread(target=close_later, daemon=True).start()


def poll_batch(consumer: Any, max_records: int, timeout: float) -> Batch:
    waits = iter([timeout * 1000])

    def read(count: int) -> list[Any]:
        polled = consumer.poll(timeout_ms=next(waits, 0), max_records=count)
        return list(chain.from_iterable(polled.values()))

    def size(records: list[Any]) -> int:
        return max(0, sum(chain.from_iterable(map(_SIZES, records))))

    if not (records := gather(read, size, max_records)):
        return Batch()
    columns = zip(*records, strict=True)
    topics, partitions, _, offsets, timestamps, _, keys, values, headers, *_ = columns
    return Batch(topics, partitions, offsets, timestamps, keys, values, headers)


@contextmanager
def translated(settings: KafkaSettings, action: str, topic: str | None = None) -> Iterator[None]:
    try:
        yield
    except errors.CorruptRecordError as error:
        if isinstance(error.__context__, UnicodeDecodeError):
            cause = "a header's name is not UTF-8; going over to the confluent client"
            raise HeaderNameError(settings.failure(action, cause)) from None
        raise CorruptLogError(settings.failure(action, error)) from None
    except (errors.MessageSizeTooLargeError, errors.RecordListTooLargeError) as error:
        raise TooLargeError(settings.failure(action, error), topic) from None
    except (errors.KafkaError, OSError) as error:
        raise KafkaError(settings.failure(action, str(error) or "no answer in time")) from None


def positions(
    offsets: Offsets, topic_ids: TopicIds = frozendict()
) -> dict[TopicPartition, OffsetAndMetadata]:
    # confluent-kafka may read the metadata as a C string, so it ends as that client's own does.
    return {
        TopicPartition(*place): OffsetAndMetadata(offset, stamp(topic_ids.get(place[0])) + "\0")
        for place, offset in offsets.items()
    }
