"""Kafka, behind one port with an adapter for each client library."""

from collections.abc import Sequence
from types import ModuleType

from workers.kafka.port import Consumer, KafkaError, Producer, SizeLimits
from workers.runtime.settings import KafkaSettings
lazy import workers.kafka.confluent as confluent
lazy import workers.kafka.kafka_python as kafka_python
lazy from workers.kafka.topic_watch import TopicWatch


def open_consumer(settings: KafkaSettings, group: str, topics: Sequence[str]) -> Consumer:
    watch = TopicWatch(settings, topics)
    try:
        consumer: Consumer = _adapter(settings).GroupConsumer(settings, group, watch)
    except KafkaError:
        watch.finish()
        raise
    return consumer


def open_producer(
    settings: KafkaSettings, limits: SizeLimits | None = None, transactional_id: str | None = None
) -> Producer:
    adapter = _adapter(settings)
    producer: Producer = adapter.BatchProducer(settings, limits or SizeLimits(), transactional_id)
    return producer


def _adapter(settings: KafkaSettings) -> ModuleType:
    return confluent if settings.kafka_client == "confluent" else kafka_python
