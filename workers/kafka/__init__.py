"""Kafka, behind one port with an adapter for each client library."""

from collections.abc import Sequence
from dataclasses import replace

from workers.kafka.port import HeaderNameError, KafkaError, Producer, SizeLimits
from workers.runtime.settings import KafkaSettings
lazy import workers.kafka.confluent.consumer as confluent_consumer
lazy import workers.kafka.confluent.producer as confluent_producer
lazy import workers.kafka.kafka_python as kafka_python
lazy from workers.kafka.consumer import Consumer


def open_consumer(
    settings: KafkaSettings, group: str, topics: Sequence[str], *, spread: bool = False
) -> Consumer:
    """By default each topic is divided alone, so one member gets all those of one partition."""
    if settings.kafka_client == "confluent":
        return confluent_consumer.GroupConsumer(settings, group, topics, spread)
    return kafka_python.GroupConsumer(settings, group, topics, spread)


def open_producer(
    settings: KafkaSettings, limits: SizeLimits | None = None, transactional_id: str | None = None
) -> Producer:
    if settings.kafka_client == "confluent":
        return confluent_producer.BatchProducer(settings, limits or SizeLimits(), transactional_id)
    return kafka_python.BatchProducer(settings, limits or SizeLimits(), transactional_id)


def settings_after(error: KafkaError, settings: KafkaSettings) -> KafkaSettings:
    """Return the settings to connect again with.

    The producer changes too: a transaction takes group metadata only from its own library.
    """
    unreadable = isinstance(error, HeaderNameError)
    return replace(settings, kafka_client="confluent") if unreadable else settings
