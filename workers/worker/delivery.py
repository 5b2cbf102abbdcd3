"""The order of writes and commits. No offset moves until the broker holds what came of it."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from operator import itemgetter
from typing import NamedTuple, Self

from workers.kafka import open_consumer, open_producer
from workers.kafka.cluster import Cluster
from workers.kafka.consumer import Consumer
from workers.kafka.port import KafkaError, Producer, SizeLimits
from workers.messages.records import Offsets
from workers.runtime.settings import KafkaSettings, Names

_CONFIRM_SECONDS = 2.0
_MOST_UNCONFIRMED = 8
_PACING_SECONDS = 0.003
_LAST_TRY_SECONDS = 1.0

# Runs once a commit is known to have succeeded, with the time when its labels became readable.
Then = Callable[[float], None]


class OutputLimits(tuple[int, ...]):
    """The largest record that each of `Names.outputs` takes, in bytes."""

    def __new__(cls, *sizes: int) -> Self:
        return super().__new__(cls, sizes)

    labels = property(itemgetter(0))
    review = property(itemgetter(1))
    dead_letters = property(itemgetter(2))


class _Started(NamedTuple):
    offsets: Offsets
    then: Then
    readable_at: float


class AtLeastOnce:
    """A crash between the flush and the commit labels the batch again.

    A broker takes milliseconds to answer a commit, so the next batches are labelled meanwhile.
    """

    def __init__(self, consumer: Consumer, producer: Producer) -> None:
        self.consumer = consumer
        self.producer = producer
        self._unconfirmed: deque[_Started] = deque()

    def begin(self, offsets: Offsets) -> None:
        pass

    def commit(self, offsets: Offsets, then: Then) -> None:
        self.producer.flush()
        self._unconfirmed.append(_Started(offsets, then, time.time()))
        self.consumer.start_commit(offsets)
        # A broker takes commits one at a time. If they queue up, let the next batch grow.
        if (queued := len(self._unconfirmed) - 2) > 0:
            time.sleep(queued * _PACING_SECONDS)

    def settle(self) -> None:
        """Call it after each poll. Commits that are overdue are made again, and waited for."""
        waiting = self._finish_confirmed()
        is_late = waiting and time.time() - waiting[0].readable_at > _CONFIRM_SECONDS
        if is_late or len(waiting) >= _MOST_UNCONFIRMED:
            self.finish()

    def finish(self, timeout: float | None = None) -> None:
        """Wait until every batch is committed."""
        if waiting := self._finish_confirmed():
            offsets = {place: at for each in waiting for place, at in each.offsets.items()}
            if not offsets.keys() <= self.consumer.assignment():
                raise KafkaError("Kafka: partitions changed hands before a commit was confirmed")
            self.consumer.commit(offsets, timeout)
            while waiting:
                self._finish_oldest()

    def _finish_confirmed(self) -> deque[_Started]:
        """Return the commits that are left."""
        waiting, confirmed = self._unconfirmed, self.consumer.confirmed
        while waiting and all(confirmed.get(p, 0) >= at for p, at in waiting[0].offsets.items()):
            self._finish_oldest()
        return waiting

    def _finish_oldest(self) -> None:
        _, then, readable_at = self._unconfirmed.popleft()
        then(readable_at)


class ExactlyOnce(AtLeastOnce):
    """A transaction that a crash leaves open is aborted, and its labels are never read."""

    def begin(self, offsets: Offsets) -> None:
        # Membership is taken before the work: partitions that are lost meanwhile can't be doubled.
        consumer = self.consumer
        self.producer.begin_transaction(offsets, consumer.group_metadata(), consumer.topic_ids)

    def commit(self, offsets: Offsets, then: Then) -> None:
        # Records from a topic that was made again will be read again, from its start.
        self.consumer.verify_topics()
        self.producer.flush()
        self.producer.commit_transaction()
        then(time.time())


def prepare_topics(kafka: KafkaSettings, names: Names) -> tuple[list[str], OutputLimits]:
    """Find the documents topics, create any output topic that is missing, and read their limits."""
    with Cluster(kafka) as cluster:
        if not (sources := cluster.document_topics(names)):
            raise KafkaError(f"Kafka has no topic that matches {names.documents_pattern}")
        cluster.require(*sources)
        cluster.create_topics(names.outputs, max(len(cluster.partitions(t)) for t in sources))
        return sources, OutputLimits(*map(cluster.size_limit, names.outputs))


@contextmanager
def open_delivery(
    kafka: KafkaSettings,
    group: str,
    topics: list[str],
    sizes: SizeLimits,
    transactional_id: str | None,
) -> Iterator[AtLeastOnce]:
    """Join the workers' group. With a transactional id, deliver exactly once."""
    with (
        closing(open_producer(kafka, sizes, transactional_id)) as producer,
        closing(open_consumer(kafka, group, topics, spread=len(topics) > 1)) as consumer,
    ):
        delivery = (ExactlyOnce if transactional_id else AtLeastOnce)(consumer, producer)
        try:
            yield delivery
        except Exception:
            # The batches before the failure are whole, and the broker may still be answering.
            with suppress(KafkaError):
                delivery.finish(_LAST_TRY_SECONDS)
            raise
        delivery.finish()
