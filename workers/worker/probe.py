"""Asks Kafka for a sign of life, since a consumer polls an outage as it does an idle topic."""

import gc
import logging
from dataclasses import replace

from workers.background import Background
from workers.kafka.cluster import Cluster
from workers.kafka.port import KafkaError
from workers.settings import KafkaSettings

_INTERVAL = 1.0
_PATIENCE = 5.0

log = logging.getLogger(__name__)


class KafkaProbe(Background):
    def __init__(self, kafka: KafkaSettings, topic: str) -> None:
        super().__init__("probe", _INTERVAL)
        self.has_answered = False
        self.failure: str | None = None
        self._cluster = Cluster(replace(kafka, kafka_timeout=min(kafka.kafka_timeout, _PATIENCE)))
        self._topic = topic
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
        except KafkaError as error:
            if self.failure is None:
                log.warning("Kafka is out of reach", extra={"error": str(error)})
            self.failure = str(error)
            self._cluster.close()
        else:
            self.has_answered, self.failure = True, None

    def finish(self) -> None:
        self._cluster.close()
