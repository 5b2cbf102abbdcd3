"""The topics of one namespace, how far they are read, and what is wrong with them."""

from dataclasses import dataclass

from workers.kafka.cluster import Cluster
from workers.settings import Names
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
    readers = {
        names.documents: names.worker_group,
        names.labels: names.monitor_group,
        names.feedback: names.monitor_group,
    }
    topics, problems = [], []
    for name in names.topics:
        topic = TopicStatus(name, len(cluster.partitions(name)), readers.get(name))
        topics.append(topic)
        if topic.partitions and topic.reader:
            lags = cluster.lag(topic.reader, [name]).values()
            topic.lag = sum(lag.waiting for lag in lags)
            if lost := sum(lag.lost for lag in lags):
                problems.append(f"retention deleted {lost:,} unread messages of {name}")
    if missing := [topic.name for topic in topics if not topic.partitions]:
        problems.append(f"no topic {', '.join(missing)}: run `textcls topics create`")
    return topics, problems
