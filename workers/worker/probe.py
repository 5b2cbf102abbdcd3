"""Asks Kafka for a sign of life, since a consumer polls an outage as it does an idle topic."""

import gc
import logging
from dataclasses import replace

from workers.kafka.cluster import Cluster
from workers.kafka.port import KafkaError
from workers.runtime.background import Background
from workers.runtime.settings import KafkaSettings, Names
from workers.worker.delivery import OutputLimits

_INTERVAL = 1.0
_PATIENCE = 5.0
_LIMITS_STEPS = 10

log = logging.getLogger(__name__)


class KafkaProbe(Background):
    """Also keeps `limits` and `sources` fresh, once the worker has set them."""

    def __init__(self, kafka: KafkaSettings, names: Names) -> None:
        super().__init__("probe", _INTERVAL)
        self.has_answered = False
        self.failure: str | None = None
        self.limits: OutputLimits | None = None
        self.sources: list[str] | None = None
        self._cluster = Cluster(replace(kafka, kafka_timeout=min(kafka.kafka_timeout, _PATIENCE)))
        self._names = names
        self._topic = (names.named_documents or names.outputs)[0]  # one that ACLs let us see
        self._steps = 0

    @property
    def up(self) -> bool:
        return self.has_answered and self.failure is None

    def step(self) -> None:
        self._steps += 1
        if self._steps % 30 == 0:
            # kafka-python leaves each refused socket to the collector, which seldom runs by itself.
            gc.collect()
        try:
            self._cluster.partitions(self._topic)
            if self.sources:
                self.sources = self._cluster.document_topics(self._names)
            if self.limits and self._steps % _LIMITS_STEPS == 0:
                limits = OutputLimits(*map(self._cluster.size_limit, self._names.outputs))
                # An outage would pass for topics that won't tell their limits.
                self._cluster.partitions(self._topic)
                self.limits = limits
        except KafkaError as error:
            if self.failure is None:
                log.warning("Kafka is out of reach", extra={"error": str(error)})
            self.failure = str(error)
            self._cluster.close()
        else:
            self.has_answered, self.failure = True, None

    def finish(self) -> None:
        self._cluster.close()
