"""The order of writes and commits. No offset moves until the broker holds what came of it."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

from workers.kafka import open_consumer, open_producer
from workers.kafka.cluster import Cluster
from workers.kafka.port import Batch, Consumer, Producer, SizeLimits
from workers.settings import KafkaSettings, Names


class OutputLimits(NamedTuple):
    """The largest record that each output topic takes, in bytes."""

    labels: int
    review: int
    dead_letters: int


class AtLeastOnce:
    """A crash between the flush and the commit labels the batch again."""

    def __init__(self, consumer: Consumer, producer: Producer) -> None:
        self.consumer = consumer
        self.producer = producer

    def begin(self) -> None:
        pass

    def commit(self, batch: Batch) -> None:
        self.producer.flush()
        self.consumer.commit(batch.next_offsets())


class ExactlyOnce:
    """A transaction that a crash leaves open is aborted, and its labels are never read."""

    def __init__(self, consumer: Consumer, producer: Producer) -> None:
        self.consumer = consumer
        self.producer = producer
        self._membership: object = None

    def begin(self) -> None:
        # Taken before the work, so that a worker that loses its partitions meanwhile is refused.
        self._membership = self.consumer.group_metadata()
        self.producer.begin_transaction()

    def commit(self, batch: Batch) -> None:
        self.producer.flush()
        self.producer.commit_transaction(batch.next_offsets(), self._membership)


Delivery = AtLeastOnce | ExactlyOnce


def prepare_topics(kafka: KafkaSettings, names: Names) -> OutputLimits:
    """Check the documents topic, create any output topic that is missing, and read their limits."""
    outputs = names.labels, names.review, names.dead_letters
    with Cluster(kafka) as cluster:
        cluster.require(names.documents)
        cluster.create_topics(outputs, len(cluster.partitions(names.documents)))
        return OutputLimits(*map(cluster.size_limit, outputs))


@contextmanager
def open_delivery(
    kafka: KafkaSettings, names: Names, limits: OutputLimits, transactional_id: str | None
) -> Iterator[Delivery]:
    """Join the workers' group. With a transactional id, deliver exactly once."""
    sizes = SizeLimits.within(limits)
    with (
        closing(open_producer(kafka, sizes, transactional_id)) as producer,
        closing(open_consumer(kafka, names.worker_group, [names.documents])) as consumer,
    ):
        yield (ExactlyOnce if transactional_id else AtLeastOnce)(consumer, producer)
