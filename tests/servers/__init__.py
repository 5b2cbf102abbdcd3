"""Real servers and `textcls` processes, for tests and benchmarks. Nothing here needs pytest."""

from tests.servers.cli import Cli, Service
from tests.servers.kafka import KafkaServer
from tests.servers.kafka_cluster import KafkaCluster
from tests.servers.processes import Unavailable, free_port, wait_until
from tests.servers.prometheus import PrometheusServer
from tests.servers.proxy import Proxy
from tests.servers.redis import RedisServer

__all__ = [
    "Cli",
    "KafkaCluster",
    "KafkaServer",
    "PrometheusServer",
    "Proxy",
    "RedisServer",
    "Service",
    "Unavailable",
    "free_port",
    "wait_until",
]
