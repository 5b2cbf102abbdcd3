"""Making confluent-kafka's clients, and reading their errors."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import confluent_kafka
from confluent_kafka import KafkaError as Code
from confluent_kafka import KafkaException, TopicPartition

from workers.kafka.port import (
    LARGEST_RESPONSE,
    CorruptLogError,
    KafkaError,
    TooLargeError,
    TopicIds,
    stamp,
)
from workers.kafka.properties import read_properties
from workers.kafka.tokens import current_token
from workers.messages.records import Offsets
from workers.runtime.settings import KafkaSettings

# Without a handler, a command's one-line error would follow a page of retries.
_LOGGER = logging.getLogger("kafka.librdkafka")
_LOGGER.addHandler(logging.NullHandler())

TOO_LARGE = Code.MSG_SIZE_TOO_LARGE, Code.RECORD_LIST_TOO_LARGE
_CORRUPT = Code._BAD_MSG, Code._BAD_COMPRESSION
# The most that librdkafka accepts.
LONGEST_SOCKET_MS = 300_000
# librdkafka expands a whole fetch at once, however full its queue is, so fetches are small.
_FETCH_BYTES = 64 * 1024
_DIAGNOSIS_SECONDS = 1.5


def connection_options(settings: KafkaSettings) -> dict[str, Any]:
    options: dict[str, Any] = {
        "bootstrap.servers": ",".join(settings.brokers),
        "client.id": "textcls",
        "logger": _LOGGER,
        "reconnect.backoff.max.ms": 1000,
        "socket.timeout.ms": min(settings.timeout_ms, LONGEST_SOCKET_MS),
        "socket.nagle.disable": True,
        "enable.metrics.push": False,
        "security.protocol": settings.security_protocol,
        "ssl.ca.location": settings.kafka_ca_file,
        "ssl.certificate.location": settings.kafka_cert_file,
        "ssl.key.location": settings.kafka_key_file or settings.kafka_cert_file,
        "sasl.mechanism": settings.kafka_sasl_mechanism,
    }
    if settings.kafka_sasl_mechanism == "OAUTHBEARER":
        current_token(settings)  # the client would only log why there is none
        options["oauth_cb"] = partial(_token, settings)
    else:
        options |= {
            "sasl.username": settings.kafka_username,
            "sasl.password": settings.kafka_password,
        }
    return {name: value for name, value in options.items() if value is not None}


def _token(settings: KafkaSettings, _: object) -> tuple[str, float, str, dict[str, str]]:
    token = current_token(settings)
    return token.value, token.expires_at, "textcls", settings.sasl_extensions


def new_producer(settings: KafkaSettings, options: dict[str, Any]) -> confluent_kafka.Producer:
    given = read_properties(settings.kafka_properties).librdkafka
    return confluent_kafka.Producer({**connection_options(settings), **options, **given})


def new_consumer(settings: KafkaSettings, options: dict[str, Any]) -> confluent_kafka.Consumer:
    given = dict(read_properties(settings.kafka_properties).librdkafka)
    given.pop("message.max.bytes", None)  # it is meant for writes, and would not fit our fetches
    return confluent_kafka.Consumer(_reading_options(settings) | options | given)


def connection_failure(settings: KafkaSettings) -> str | None:
    """Try to connect, and return the cause if that fails. kafka-python only logs that."""
    errors: list[Code] = []
    deadline = time.monotonic() + min(_DIAGNOSIS_SECONDS, settings.kafka_timeout)
    with suppress(KafkaException):
        client = new_producer(settings, {"error_cb": errors.append})
        while time.monotonic() < deadline:
            client.poll(0.05)
            # A refused login can look like a broken connection at first, so those are waited out.
            for error in errors:
                if error.code() in (Code._AUTHENTICATION, Code._SSL, Code._RESOLVE):
                    return error.str()
    return next((error.str() for error in errors if error.code() != Code._ALL_BROKERS_DOWN), None)


def _reading_options(settings: KafkaSettings) -> dict[str, Any]:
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
def translated(settings: KafkaSettings, action: str, topic: str | None = None) -> Iterator[None]:
    try:
        yield
    except KafkaException as exception:
        error = exception.args[0]
        message = settings.failure(action, error.str())
        if error.code() in TOO_LARGE:
            raise TooLargeError(message, topic) from None
        raise (CorruptLogError if error.code() in _CORRUPT else KafkaError)(message) from None
    except TimeoutError:
        raise KafkaError(settings.failure(action, "no answer in time")) from None


def stamped(offsets: Offsets, topic_ids: TopicIds) -> list[TopicPartition]:
    return [
        TopicPartition(topic, partition, offset, stamp(topic_ids.get(topic)))
        for (topic, partition), offset in offsets.items()
    ]
