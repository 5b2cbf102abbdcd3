"""The Kafka port on a namespace's topics, through either client."""

import uuid
from contextlib import closing
from dataclasses import replace

from tests.pipeline import Pipeline
from tests.servers import wait_until
from workers.kafka import open_consumer, open_producer
from workers.runtime.settings import KafkaSettings


class Port:
    def __init__(self, kafka, client, clients):
        self.pipeline = Pipeline(kafka, f"port-{uuid.uuid4().hex[:8]}")
        self.topic, self.output = self.pipeline.names.documents, self.pipeline.names.labels
        self.settings = KafkaSettings(kafka.bootstrap, client, kafka_timeout=30)
        self._clients = clients

    def consumer(self, **changes):
        settings, group = replace(self.settings, **changes), self.pipeline.names.worker_group
        return self._clients.enter_context(closing(open_consumer(settings, group, [self.topic])))

    def producer(self, limits=None, transactional_id=None, **changes):
        producer = open_producer(replace(self.settings, **changes), limits, transactional_id)
        return self._clients.enter_context(closing(producer))


def take(consumer, count, column="values"):
    """Poll until `count` records have come. Return a column of them, and the offsets to commit."""
    found, offsets = [], {}

    def enough():
        batch = consumer.poll(count - len(found), 0.1)
        found.extend(getattr(batch, column) if isinstance(column, str) else column(batch))
        offsets.update(batch.next_offsets())
        return len(found) >= count

    wait_until(enough, f"{count} records", interval=0)
    return found, offsets


def numbered(count):
    return [b"%d" % number for number in range(count)]
