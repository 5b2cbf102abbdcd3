"""Follows the consumer groups from outside, so that lag shows even when every worker is dead."""

from collections import Counter
from contextlib import suppress
from copy import deepcopy
from functools import partial

from redis import Redis

from workers.kafka.cluster import Cluster, Lag
from workers.kafka.port import KafkaError
from workers.messages.records import Partition
from workers.runtime.background import Background
from workers.runtime.settings import KafkaSettings, Names
from workers.store.connection import StoreError
from workers.store.losses import Ledger, LossStore


class LagWatcher(Background):
    """`lags` is by group, and empty while Kafka can't be reached.

    `lost` counts on while Redis is away, from this process's own copy of each ledger.
    """

    def __init__(self, kafka: KafkaSettings, names: Names, redis: Redis) -> None:
        super().__init__("lag watcher", 1.0)
        self._cluster, self._names, self._redis = Cluster(kafka), names, redis
        self._topics = names.topics_by_group([])
        self.lags: dict[str, dict[Partition, Lag]] = {}
        self.lost = Counter(dict.fromkeys(self._topics, 0))
        self.problem: str | None = "connecting to Kafka"
        self._ledgers = {group: Ledger() for group in self._topics}
        self._seen: dict[str, dict[Partition, Lag]] = {}

    def step(self) -> None:
        try:
            self._topics = self._names.topics_by_group(self._cluster.document_topics(self._names))
            for group, old in self._ledgers.items():
                self._ledgers[group] = new = self._update(group)
                self.lost[group] += (new.totals() - old.totals()).total()
        except KafkaError as error:
            self.lags, self.problem = {}, str(error)
            self._cluster.close()
        else:
            self.lags, self.problem = dict(self._seen), None

    def finish(self) -> None:
        self._cluster.close()

    def _update(self, group: str) -> Ledger:
        with suppress(StoreError):
            store = LossStore(self._redis, self._names.namespace, group)
            return store.update(partial(self._look, group))
        ledger = self._look(group, self._ledgers[group])
        ledger.revision += 1
        return ledger

    def _look(self, group: str, shared: Ledger) -> Ledger:
        # This process's copy is the newer one after Redis was away or emptied.
        ledger = deepcopy(max(shared, self._ledgers[group], key=lambda each: each.revision))
        ledger.set_clock(shared.now)
        self._seen[group] = ledger.look(self._cluster, group, self._topics[group])
        return ledger
