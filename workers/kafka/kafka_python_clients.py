"""Making kafka-python's clients, and reading their records and errors."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from operator import attrgetter
from typing import Any

from kafka import KafkaConsumer, errors
from kafka.net.sasl.oauth import AbstractTokenProvider
from kafka.structs import OffsetAndMetadata, TopicPartition

from workers.kafka.port import (
    FETCH_BYTES,
    LARGEST_RESPONSE,
    METADATA_MS,
    CorruptLogError,
    HeaderNameError,
    KafkaError,
    TooLargeError,
    TopicIds,
    gather,
    stamp,
)
from workers.kafka.properties import read_properties
from workers.kafka.tokens import current_token
from workers.kafka.waits import close_quietly
from workers.messages.records import Batch, Offsets
from workers.runtime.settings import KafkaSettings
lazy from workers.kafka.confluent.clients import connection_failure

_SHORT_TRIES = 4
_SIZES = attrgetter("serialized_key_size", "serialized_value_size", "serialized_header_size")


def connect(kind: Any, settings: KafkaSettings, **options: Any) -> Any:
    """Return a new client.

    kafka-python picks a broker at random and waits for it alone, so one that hangs would use up all
    the time. Given several brokers, a few short tries come first.
    """
    if settings.kafka_sasl_mechanism == "OAUTHBEARER":
        current_token(settings)  # the client would only log why there is none
    short_tries = [settings.timeout_ms // 6] * (_SHORT_TRIES if len(settings.brokers) > 1 else 0)
    for timeout_ms in [*short_tries, settings.timeout_ms]:
        try:
            return _connect(kind, settings, bootstrap_timeout_ms=timeout_ms, **options)
        except (errors.KafkaError, OSError) as error:
            failure = str(error)
    gc.collect()  # closes the refused sockets
    cause = f"{connection_failure(settings) or failure} (check the address, TLS and SASL settings)"
    raise KafkaError(settings.failure("connect", cause))


def _connect(kind: Any, settings: KafkaSettings, **options: Any) -> Any:
    """A client that can't connect leaves its thread behind, unless its network is closed."""
    networks: list[Any] = []

    def network(**config: Any) -> Any:
        networks.append(kind.DEFAULT_CONFIG["kafka_client"](**config))
        return networks[-1]

    given = read_properties(settings.kafka_properties).kafka_python
    options |= {name: value for name, value in given.items() if name in kind.DEFAULT_CONFIG}
    try:
        return kind(**(_connection_options(settings) | options), kafka_client=network)
    except errors.KafkaError, OSError:
        while networks:
            close_quietly(networks.pop().close)
        raise


def _connection_options(settings: KafkaSettings) -> dict[str, Any]:
    version, context = settings.kafka_api_version, settings.tls_context()
    if context:
        context.check_hostname = read_properties(settings.kafka_properties).checks_host_names
    return {
        "bootstrap_servers": settings.brokers,
        "client_id": "textcls",
        "api_version": tuple(map(int, version.split("."))) if version else None,
        "request_timeout_ms": settings.timeout_ms,
        "connections_max_idle_ms": 540_000 + settings.timeout_ms,
        "reconnect_backoff_max_ms": 1000,
        "security_protocol": settings.security_protocol,
        "ssl_context": context,
        "sasl_mechanism": settings.kafka_sasl_mechanism,
        "sasl_plain_username": settings.kafka_username,
        "sasl_plain_password": settings.kafka_password,
        "sasl_oauth_token_provider": _Tokens(settings),
    }


class _Tokens(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings

    def token(self) -> str:
        try:
            return current_token(self._settings).value
        except KafkaError as error:
            raise errors.KafkaConnectionError(str(error)) from None

    def extensions(self) -> dict[str, str]:
        return self._settings.sasl_extensions


def new_consumer(settings: KafkaSettings, group: str | None, **options: Any) -> Any:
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
        **options,
    )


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
