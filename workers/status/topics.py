"""The topics of one namespace, how far they are read, and what is wrong with them."""

from dataclasses import dataclass

from workers.kafka.cluster import Cluster
from workers.runtime.settings import Names
from workers.store.connection import StoreError
from workers.store.losses import Ledger, LossStore
from workers.store.registry import Registry


@dataclass
class TopicStatus:
    name: str
    partitions: int
    reader: str | None = None
    lag: int | None = None


def check_topics(
    names: Names, cluster: Cluster, registry: Registry
) -> tuple[list[TopicStatus], list[str]]:
    topics = {name: TopicStatus(name, len(cluster.partitions(name))) for name in names.topics}
    problems: list[str] = []
    for group, read in names.topics_by_group(cluster.document_topics(names)).items():
        try:
            ledger = LossStore(registry.redis, names.namespace, group).read()
        except StoreError:
            ledger = Ledger()  # the check of Redis says why
        lags = ledger.look(cluster, group, read)
        problems += map(str, ledger.losses)
        for name in dict.fromkeys([*read, *(topic for topic, _ in lags)]):
            waiting = [lag.waiting for (topic, _), lag in lags.items() if topic == name]
            topics[name] = TopicStatus(name, len(waiting), group, sum(waiting) if waiting else None)
    if missing := [topic.name for topic in topics.values() if not topic.partitions]:
        problems.append(f"no topic {', '.join(missing)}: run `textcls topics create`")
    return list(topics.values()), problems
