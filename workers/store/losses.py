"""Records that Kafka deleted before a group read them.

Kafka shows such a loss only until the group moves past it, and nothing of a deleted topic.
So Redis keeps a ledger for each group, which monitors and workers write and `status` reads.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Literal

import msgspec
from redis import Redis
from redis.client import Pipeline

from workers.kafka.cluster import Cluster, Lag
from workers.messages.records import Partition
from workers.store.connection import reaching, transact

SHOWN_SECONDS = 3_600  # as long as the alert fires
_LEDGER_SECONDS = 30 * 86_400

type Cause = Literal["retention", "deletion"]


class Loss(msgspec.Struct):
    topic: str
    cause: Cause
    count: int
    at: float

    def __str__(self) -> str:
        if self.cause == "retention":
            return f"retention deleted {self.count:,} unread messages of {self.topic}"
        return f"{self.topic} was deleted, and about {self.count:,} unread messages were lost"


class Ledger(msgspec.Struct):
    """`losses` holds a sum for each topic and cause, until it has not grown for an hour."""

    revision: int = 0
    now: float = 0.0
    losses: list[Loss] = []
    counted_to: dict[str, int] = {}  # by partition: retention's losses below it are counted
    unread: dict[str, tuple[str, int]] = {}  # by topic: its id and its lag, when last seen

    def note_retention(self, lags: Mapping[Partition, Lag]) -> None:
        for (topic, partition), lag in lags.items():
            # A single offset may be only the marker that ends a transaction.
            if lag.lost > 1:
                place = f"{topic}/{lag.topic_id}/{partition}"
                counted = self.counted_to.get(place, 0)
                self._add(topic, "retention", min(lag.lost, lag.start - counted))
                self.counted_to[place] = max(lag.start, counted)

    def look(self, cluster: Cluster, group: str, topics: Sequence[str]) -> dict[Partition, Lag]:
        """Note what was lost since the last look, and return the group's lag."""
        lags = cluster.group_lag(group, topics)
        self.note_retention(lags)
        ids = {topic: lag.topic_id for (topic, _), lag in lags.items()}
        for topic, (known, unread) in self.unread.items():
            # A topic also leaves `lags` when the group's offsets for it expire.
            if unread and ids.get(topic) != known and cluster.is_deleted(topic, known):
                self._add(topic, "deletion", unread)
        waiting: Counter[str] = Counter()
        for (topic, _), lag in lags.items():
            waiting[topic] += lag.waiting
        self.unread = {topic: (ids[topic], waiting[topic]) for topic in ids}
        return lags

    def totals(self) -> Counter[tuple[str, Cause]]:
        return Counter({(loss.topic, loss.cause): loss.count for loss in self.losses})

    def set_clock(self, now: float) -> None:
        self.now = now
        self.losses = [loss for loss in self.losses if now - loss.at < SHOWN_SECONDS]

    def _add(self, topic: str, cause: Cause, count: int) -> None:
        if count > 0:
            same = [loss for loss in self.losses if (loss.topic, loss.cause) == (topic, cause)]
            total = Loss(topic, cause, count + sum(loss.count for loss in same), self.now)
            self.losses = [*(loss for loss in self.losses if loss not in same), total]


class LossStore:
    def __init__(self, redis: Redis, namespace: str, group: str) -> None:
        self._redis, self._key = redis, f"{namespace}:losses:{group}"

    def read(self) -> Ledger:
        with reaching(self._redis):
            data, (now, _) = self._redis.get(self._key), self._redis.time()
        ledger = msgspec.json.decode(data, type=Ledger) if isinstance(data, bytes) else Ledger()
        ledger.set_clock(now)
        return ledger

    def update(self, change: Callable[[Ledger], Ledger]) -> Ledger:
        """`change` must ask Kafka itself, so that an older look never follows a newer one."""

        def write(writes: Pipeline) -> Ledger:
            ledger = change(self.read())
            ledger.revision += 1
            writes.set(self._key, msgspec.json.encode(ledger), ex=_LEDGER_SECONDS)
            return ledger

        return transact(self._redis, [self._key], write)
