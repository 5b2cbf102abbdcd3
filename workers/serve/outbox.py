"""Answers on their way to the labels and review topics. No request waits for Kafka."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Sequence

from workers.kafka import open_producer
from workers.kafka.cluster import DEFAULT_SIZE_LIMIT, Cluster
from workers.kafka.port import KafkaError, Producer, SizeLimits, TooLargeError
from workers.messages.records import Record, record_size
from workers.runtime.background import Background
from workers.runtime.settings import KafkaSettings, Names
from workers.scoring.answers import Answers

log = logging.getLogger(__name__)

MOST_BYTES = 64 * 2**20
_WRITE_SECONDS = 0.05
_RETRY_SECONDS = 1.0
# So that a backlog goes out in pieces that each fit in Kafka's timeout.
_RECORDS_A_WRITE = 5_000
_LOWEST_CEILING = 2048


class Outbox(Background):
    """Writes at least once, unless the process dies first or an outage fills `MOST_BYTES`."""

    def __init__(self, kafka: KafkaSettings, names: Names) -> None:
        super().__init__("outbox", _WRITE_SECONDS)
        self.has_connected = False
        self.problem: str | None = None
        self.outcomes = Counter(written=0, overflow=0, too_large=0)
        self._kafka, self._names = kafka, names
        self._waiting: dict[str, list[Record]] = {names.labels: [], names.review: []}
        self._limits = dict.fromkeys(self._waiting, DEFAULT_SIZE_LIMIT)
        self._ceilings = dict(self._limits)
        self._size = 0
        self._lock = threading.Lock()
        self._producer: Producer | None = None
        self._retry_at = 0.0
        self._overflow_logged = 0

    @property
    def waiting(self) -> int:
        return sum(map(len, self._waiting.values()))

    def add(self, answers: Answers, labels: Sequence[bytes]) -> list[str]:
        """Queue a batch's labels and review items. Return the name that counts each review."""
        names = self._names
        reviews = list(answers.reviews(self._limits[names.review]))
        records = list(map(Record, answers.ids, labels, strict=True))
        items = [item for _, item in reviews]
        with self._lock:
            if self._size >= MOST_BYTES:
                self.outcomes["overflow"] += len(records) + len(items)
                return []
            self._waiting[names.labels] += records
            self._waiting[names.review] += items
            self._size += _size_of(records) + _size_of(items)
        return [name for name, _ in reviews]

    def step(self) -> None:
        if time.monotonic() < self._retry_at:
            return
        try:
            self._producer = self._producer or self._connect()
            # Only what is here now, or steady traffic would make each write a tiny one.
            for _ in range(1 + self.waiting // _RECORDS_A_WRITE):
                for topic in self._waiting:
                    self._write(self._producer, topic)
        except KafkaError as error:
            if str(error) != self.problem:
                log.warning("%s; answers wait in memory", error)
            self.problem, self._retry_at = str(error), time.monotonic() + _RETRY_SECONDS
            self._disconnect()
        else:
            self.problem = None
            if dropped := self.outcomes["overflow"] - self._overflow_logged:
                self._overflow_logged += dropped
                log.warning("answers found no room on their way to Kafka", extra={"count": dropped})

    def finish(self) -> None:
        self._retry_at = 0.0
        if self.waiting:
            self.step()
        self._disconnect()

    def close(self) -> None:
        self._stop.set()
        if self.waiting:
            self._thread.join(self._kafka.kafka_timeout)
        if self.waiting:
            log.warning("stopping with answers unwritten", extra={"count": self.waiting})

    def _connect(self) -> Producer:
        names = self._names
        with Cluster(self._kafka) as cluster:
            if not all(map(cluster.partitions, self._waiting)):
                known = cluster.partitions(names.labels) or cluster.partitions(names.documents)
                cluster.create_topics([*self._waiting], len(known) or 1)
            self._limits = {t: min(cluster.size_limit(t), n) for t, n in self._ceilings.items()}
        producer = open_producer(self._kafka, SizeLimits.within([*self._limits.values()]))
        self.has_connected = True
        return producer

    def _disconnect(self) -> None:
        if self._producer:
            self._producer.close()
        self._producer = None

    def _write(self, producer: Producer, topic: str) -> None:
        if not (records := self._waiting[topic][:_RECORDS_A_WRITE]):
            return
        fitting = [record for record in records if record_size(*record) <= self._limits[topic]]
        try:
            if fitting:
                producer.send(topic, *zip(*fitting, strict=True))
                producer.flush()
        except TooLargeError:
            # The topic takes less than it said, or won't say.
            self._ceilings[topic] = max(self._limits[topic] // 2, _LOWEST_CEILING)
            raise
        size, too_large = _size_of(records), len(records) - len(fitting)
        with self._lock:
            del self._waiting[topic][: len(records)]
            self._size -= size
            self.outcomes.update(written=len(fitting), too_large=too_large)
        if too_large:
            log.warning("answers are too large for %s", topic, extra={"count": too_large})


def _size_of(records: Sequence[Record]) -> int:
    return sum(record_size(*record) for record in records)
