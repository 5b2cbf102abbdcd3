"""Why a connection failed. kafka-python only logs that, while librdkafka reports it."""

import time
from contextlib import suppress

from confluent_kafka import KafkaError as Code
from confluent_kafka import KafkaException, Producer

from workers.kafka.confluent import connection_options
from workers.runtime.settings import KafkaSettings

_SECONDS = 1.5


def connection_failure(settings: KafkaSettings) -> str | None:
    """Try to connect, and return the cause if that fails."""
    errors: list[Code] = []
    deadline = time.monotonic() + min(_SECONDS, settings.kafka_timeout)
    with suppress(KafkaException):
        client = Producer(connection_options(settings) | {"error_cb": errors.append})
        while time.monotonic() < deadline:
            client.poll(0.05)
            # A refused login can look like a broken connection at first, so those are waited out.
            for error in errors:
                if error.code() in (Code._AUTHENTICATION, Code._SSL, Code._RESOLVE):
                    return error.str()
    return next((error.str() for error in errors if error.code() != Code._ALL_BROKERS_DOWN), None)
