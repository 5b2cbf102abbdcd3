"""Follows the consumer groups from outside, so that lag shows even when every worker is dead."""

from collections import Counter

from workers.background import Background
from workers.kafka.cluster import Cluster, Lag
from workers.kafka.port import KafkaError, Partition
from workers.settings import KafkaSettings, Names


class LagWatcher(Background):
    """`lags` is by group, and empty while Kafka can't be reached."""

    def __init__(self, kafka: KafkaSettings, names: Names) -> None:
        super().__init__("lag watcher", 1.0)
        self._cluster = Cluster(kafka)
        self._topics = {
            names.worker_group: [names.documents],
            names.monitor_group: [names.labels, names.feedback],
        }
        self.lags: dict[str, dict[Partition, Lag]] = {}
        self.lost = Counter(dict.fromkeys(self._topics, 0))
        self.problem: str | None = "connecting to Kafka"
        self._counted_to: dict[Partition, int] = {}

    def step(self) -> None:
        try:
            lags = {group: self._cluster.lag(group, of) for group, of in self._topics.items()}
        except KafkaError as error:
            self.lags, self.problem = {}, str(error)
            self._cluster.close()
            return
        for group, partitions in lags.items():
            for partition, lag in partitions.items():
                # A single offset may be only the marker that ends a transaction.
                if lag.lost > 1:
                    counted = self._counted_to.get(partition, 0)
                    self.lost[group] += min(lag.lost, max(0, lag.start - counted))
                    self._counted_to[partition] = lag.start
        self.lags, self.problem = lags, None

    def finish(self) -> None:
        self._cluster.close()
