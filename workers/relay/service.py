"""One relay process. It commits a batch once Kafka has its final labels."""

import logging
import threading
import time
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial

from prometheus_client import CollectorRegistry, Counter, ProcessCollector

from textcls.terminal.settings import setting
from workers.kafka import open_consumer, open_producer, settings_after
from workers.kafka.cluster import Cluster
from workers.kafka.port import KafkaError, Producer, SizeLimits
from workers.messages.records import record_size
from workers.relay.merging import merge
from workers.runtime.endpoints import RELAY_PORT, EndpointSettings, Health, serve_endpoints
from workers.runtime.settings import KafkaSettings, Names, RedisSettings, StartupSettings
from workers.store.connection import StoreError, connect, reaching
from workers.store.corrections import Corrections

log = logging.getLogger(__name__)

_BATCH_SIZE = 5_000
_RETRY_SECONDS = 1.0


@dataclass(frozen=True)
class RelaySettings:
    correction_days: float = setting(
        30.0, "How long a verdict overrules a later label for its id.", min=0.001, max=10_000
    )
    names: Names = field(default_factory=Names)
    kafka: KafkaSettings = field(default_factory=KafkaSettings)
    redis: RedisSettings = field(default_factory=RedisSettings)
    endpoints: EndpointSettings = field(default_factory=EndpointSettings)
    startup: StartupSettings = field(default_factory=StartupSettings)


class Relay:
    def __init__(self, settings: RelaySettings) -> None:
        self._settings, self._names, self._kafka = settings, settings.names, settings.kafka
        self._redis, seconds = connect(settings.redis), round(settings.correction_days * 86_400)
        self._corrections = Corrections(self._redis, settings.names.namespace, seconds)
        self._problem: str | None = "starting"
        self._has_connected = False
        self._metrics = CollectorRegistry()
        ProcessCollector(registry=self._metrics)
        written = Counter("textcls_final_labels", "Records.", ["outcome"], registry=self._metrics)
        self._written, self._too_large = written.labels("written"), written.labels("too_large")

    def health(self) -> Health:
        return Health(True, not self._problem, self._problem or "relaying")

    def run(self, stop: threading.Event) -> None:
        deadline = time.monotonic() + self._settings.startup.startup_timeout
        with serve_endpoints(self._settings.endpoints, RELAY_PORT, self._metrics, self.health):
            while not stop.is_set():
                try:
                    self._consume(stop)
                except (KafkaError, StoreError) as error:
                    if not self._has_connected and time.monotonic() > deadline:
                        raise
                    if str(error) != self._problem:
                        log.warning("%s; trying again", error)
                    self._problem = str(error)
                    if isinstance(error, KafkaError):
                        self._kafka = settings_after(error, self._kafka)
                    stop.wait(_RETRY_SECONDS)

    def _consume(self, stop: threading.Event) -> None:
        names, topics = self._names, [self._names.labels, self._names.feedback]
        with reaching(self._redis), Cluster(self._kafka) as cluster:
            self._redis.ping()
            partitions = len(cluster.partitions(names.labels))
            self._has_connected = True
            cluster.require(*topics)
            cluster.create_topics([names.final_labels], partitions or 1)
            limits = SizeLimits.within([cluster.size_limit(names.final_labels)])
        with (
            closing(open_consumer(self._kafka, names.relay_group, topics)) as consumer,
            closing(open_producer(self._kafka, limits)) as producer,
        ):
            while not stop.is_set():
                batch = consumer.poll(_BATCH_SIZE, 0.5)
                if offsets := consumer.progress(batch):
                    merge(batch, names, self._corrections, partial(self._write, producer, limits))
                    consumer.commit(offsets)
                self._problem = None

    def _write(
        self, producer: Producer, limits: SizeLimits, messages: Mapping[bytes, bytes]
    ) -> None:
        fit = {
            key: value
            for key, value in messages.items()
            if record_size(key, value) <= limits.record
        }
        producer.send(self._names.final_labels, [*fit], [*fit.values()])
        producer.flush()
        self._written.inc(len(fit))
        if left_out := len(messages) - len(fit):
            self._too_large.inc(left_out)
            log.warning("final labels were too large for their topic", extra={"records": left_out})
