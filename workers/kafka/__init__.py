"""Kafka, behind one port with an adapter for each client library."""

from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

from textcls.errors import ConfigError
from workers.kafka.port import Consumer, Producer, SizeLimits
from workers.settings import KafkaSettings


def open_consumer(settings: KafkaSettings, group: str, topics: Sequence[str]) -> Consumer:
    consumer: Consumer = _adapter(settings).GroupConsumer(settings, group, topics)
    return consumer


def open_producer(
    settings: KafkaSettings, limits: SizeLimits | None = None, transactional_id: str | None = None
) -> Producer:
    adapter = _adapter(settings)
    producer: Producer = adapter.BatchProducer(settings, limits or SizeLimits(), transactional_id)
    return producer


def _adapter(settings: KafkaSettings) -> ModuleType:
    if settings.kafka_client == "kafka-python":
        return import_module("workers.kafka.kafka_python")
    if find_spec("confluent_kafka") is None:
        raise ConfigError("the confluent client is not installed: pip install 'textcls[confluent]'")
    return import_module("workers.kafka.confluent")
