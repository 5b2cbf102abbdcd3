"""Kafka, behind one port with an adapter for each client library."""

from collections.abc import Sequence
from importlib import import_module
from types import ModuleType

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
    return import_module(f"workers.kafka.{settings.kafka_client.replace('-', '_')}")
