"""Consumes labels and feedback, and commits a batch's offsets once Redis has counted it."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from functools import partial
from itertools import compress

from redis import Redis

from textcls.errors import InputError
from workers.kafka import open_consumer, settings_after
from workers.kafka.cluster import Cluster
from workers.kafka.consumer import Consumer
from workers.kafka.port import KafkaError
from workers.messages.feedback import decode_feedback, decode_labels
from workers.messages.records import Batch
from workers.monitor.entries import Outcome
from workers.monitor.joiner import Joiner
from workers.runtime.settings import KafkaSettings, Names
from workers.store.connection import StoreError, reaching
from workers.store.deployment import RegistryError

log = logging.getLogger(__name__)

# Redis does nothing else while it joins a batch: some tens of milliseconds at this size.
BATCH_SIZE = 20_000
# A batch costs a commit and a write for each cell however small it is, so small ones are spaced.
_FULL_ENOUGH = 400
_SPACING_SECONDS = 0.2
_RETRY_SECONDS = 1.0


class Intake:
    def __init__(self, kafka: KafkaSettings, names: Names, joiner: Joiner, redis: Redis) -> None:
        self._kafka, self._names, self._joiner, self._redis = kafka, names, joiner, redis
        self.labels = Counter(read=0, invalid=0)
        self.feedback = Counter(dict.fromkeys(Outcome, 0))
        self.problem: str | None = None
        self.active_at = time.monotonic()

    def run(self, stop: threading.Event) -> None:
        names = self._names
        topics = [names.labels, names.feedback]
        while not stop.is_set():
            try:
                # A consumer would wait on a missing topic in silence.
                with Cluster(self._kafka) as cluster:
                    cluster.require(names.labels)
                    cluster.create_topics([names.feedback], len(cluster.partitions(names.labels)))
                with closing(open_consumer(self._kafka, names.monitor_group, topics)) as consumer:
                    self._consume(consumer, stop)
            except KafkaError as error:
                self._report(error)
                self._kafka = settings_after(error, self._kafka)
                stop.wait(_RETRY_SECONDS)

    def _consume(self, consumer: Consumer, stop: threading.Event) -> None:
        while not stop.is_set():
            batch = consumer.poll(BATCH_SIZE, 0.5)
            self.active_at, self.problem = time.monotonic(), None
            if not (offsets := consumer.progress(batch)):
                continue
            for add in (self._add_labels, self._add_feedback):
                if not self._persist(partial(add, batch), stop):
                    return
            consumer.commit(offsets)
            if len(batch) < _FULL_ENOUGH:
                stop.wait(_SPACING_SECONDS)

    def _persist(self, action: Callable[[], None], stop: threading.Event) -> bool:
        """Try until Redis takes it. The join counts a repeat once, so a lost reply is harmless."""
        while True:
            try:
                with reaching(self._redis):
                    action()
                return True
            except (StoreError, RegistryError) as error:
                self._report(error)
            if stop.wait(_RETRY_SECONDS):
                return False

    def _add_labels(self, batch: Batch) -> None:
        values = list(compress(batch.values, map(self._names.labels.__eq__, batch.topics)))
        if records := decode_labels(values):
            self._joiner.add_labels(records, self._now())
        self.labels.update(read=len(records), invalid=len(values) - len(records))

    def _add_feedback(self, batch: Batch) -> None:
        rows = compress(range(len(batch)), map(self._names.feedback.__eq__, batch.topics))
        items, refusals = [], []
        for row in rows:
            try:
                items.append(decode_feedback(batch.values[row], batch.timestamps[row]))
            except InputError as error:
                refusals.append((row, error))
        if items:
            self.feedback.update(self._joiner.add_feedback(items, self._now()))
        if refusals:
            self.feedback[Outcome.INVALID] += len(refusals)
            row, first = refusals[0]
            place = {"partition": batch.partitions[row], "offset": batch.offsets[row]}
            log.warning("feedback skipped: %s", first, extra={"messages": len(refusals), **place})

    def _now(self) -> int:
        """Redis's clock: a monitor whose own is ahead would erase the windows that all share."""
        return int(self._redis.time()[0])

    def _report(self, error: Exception) -> None:
        if str(error) != self.problem:
            log.warning("%s; trying again", error)
        self.active_at, self.problem = time.monotonic(), str(error)
