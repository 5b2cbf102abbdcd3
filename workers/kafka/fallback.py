"""Going over to confluent-kafka at a record that kafka-python can't read.

Brokers don't check that a header's name is UTF-8. kafka-python then gives up on the rest of the
stored batch, so seeking past the record would lose its neighbours. librdkafka reads them all.
"""

from dataclasses import replace

from workers.kafka.port import KafkaError
from workers.runtime.settings import KafkaSettings


class HeaderNameError(KafkaError):
    """kafka-python met a header whose name is not UTF-8."""


def settings_after(error: KafkaError, settings: KafkaSettings) -> KafkaSettings:
    """Return the settings to connect again with.

    The producer changes too: a transaction takes group metadata only from its own library.
    """
    unreadable = isinstance(error, HeaderNameError)
    return replace(settings, kafka_client="confluent") if unreadable else settings
