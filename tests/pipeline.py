"""One namespace's topics, seen from outside."""

import json
from contextlib import closing

from tests.servers import wait_until
from workers.kafka import open_producer
from workers.kafka.cluster import Cluster
from workers.kafka.port import SizeLimits
from workers.settings import KafkaSettings, Names

CLIENTS = ["kafka-python", "confluent"]
GUARANTEES = ["at-least-once", "exactly-once"]


class Pipeline:
    """Creates the topics. Reads see committed records only."""

    def __init__(self, kafka, namespace, partitions=3):
        self.names = Names(namespace)
        self.settings = KafkaSettings(kafka.bootstrap, "confluent", kafka_timeout=60)
        with self.cluster() as cluster:
            cluster.create_topics(self.names.topics, partitions)

    def cluster(self):
        return Cluster(self.settings)

    def send(self, messages, *, topic=None, keys=None, headers=None):
        """Produce bytes as they are, and anything else as JSON."""
        values = [m if m is None or isinstance(m, bytes) else to_json(m) for m in messages]
        with closing(open_producer(self.settings, SizeLimits(50_000_000))) as producer:
            producer.send(
                topic or self.names.documents, keys or [None] * len(values), values, headers
            )
            producer.flush()

    def records(self, topic):
        """Return (key, value, headers) for each record."""
        with self.cluster() as cluster:
            return [
                record
                for batch in cluster.read(topic)
                for record in zip(batch.keys, batch.values, batch.headers, strict=True)
            ]

    def messages(self, topic):
        return [json.loads(value) for _, value, _ in self.records(topic)]

    def labels(self):
        return self.messages(self.names.labels)

    def lag(self):
        with self.cluster() as cluster:
            lags = cluster.lag(self.names.worker_group, [self.names.documents])
        return sum(lag.waiting for lag in lags.values())

    def drain(self, *workers, timeout=120):
        """Wait until the workers have committed every document."""
        wait = workers[0].wait_until if workers else wait_until
        wait(lambda: self.lag() == 0, "the lag to reach 0", timeout=timeout, interval=0.2)


def to_json(message):
    return json.dumps(message, ensure_ascii=False).encode()
