"""A look at the servers, topics and workers of one namespace, and what is wrong with them."""

from dataclasses import dataclass, field

from textcls.errors import TextclsError
from workers.kafka.cluster import Cluster
from workers.runtime.settings import Names
from workers.status.drift import drift_warnings
from workers.status.redis import RedisStatus, check_redis
from workers.status.topics import TopicStatus, check_topics
from workers.store.registry import Registry


@dataclass
class Status:
    kafka_up: bool = False
    topics: list[TopicStatus] = field(default_factory=list)
    redis: RedisStatus = field(default_factory=RedisStatus)
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def take_status(names: Names, cluster: Cluster, registry: Registry) -> Status:
    status = Status()
    try:
        status.topics, problems = check_topics(names, cluster, registry)
        status.kafka_up = True
        status.problems += problems
    except TextclsError as error:
        status.problems.append(str(error))
    status.redis = check_redis(registry)
    status.problems += status.redis.problems
    if status.redis.up and status.redis.deployment:
        try:
            status.warnings += drift_warnings(registry)
        except TextclsError as error:
            status.warnings.append(f"drift is not known: {error}")
    return status
