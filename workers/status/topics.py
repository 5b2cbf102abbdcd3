"""The topics of one namespace, how far they are read, and what is wrong with them."""

from dataclasses import dataclass

from workers.kafka.cluster import Cluster
from workers.runtime.settings import Names
from workers.store.connection import StoreError
from workers.store.heartbeats import live_workers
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
    waiting_for_workers = sum(t.lag or 0 for t in topics.values() if t.reader == names.worker_group)
    if waiting_for_workers and _only_serve_runs(registry):
        problems.append("documents wait in Kafka, and no worker is running: start `textcls worker`")
    if missing := [topic.name for topic in topics.values() if not topic.partitions]:
        problems.append(f"no topic {', '.join(missing)}: run `textcls topics create`")
    return list(topics.values()), problems


def _only_serve_runs(registry: Registry) -> bool:
    """The check of Redis says if nothing runs at all, or if Redis is down."""
    try:
        workers = live_workers(registry)
    except StoreError:
        return False
    return bool(workers) and not any(worker.reads_kafka for worker in workers)
