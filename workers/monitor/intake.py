"""Consumes labels and feedback, and commits a batch's offsets once Redis has counted it."""

import logging
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import partial
from itertools import compress

from redis import Redis

from textcls.errors import InputError
from workers.kafka import open_consumer, settings_after
from workers.kafka.cluster import Cluster
from workers.kafka.consumer import Consumer
from workers.kafka.port import KafkaError
from workers.messages.feedback import (
    Feedback,
    LabelRecord,
    decode_feedback,
    decode_labels,
    task_labels,
)
from workers.messages.records import Batch
from workers.messages.tasks import MAIN
from workers.monitor.entries import Outcome
from workers.monitor.task import MonitorTask
from workers.runtime.settings import KafkaSettings, Names
from workers.store.connection import StoreError, reaching
from workers.store.deployment import RegistryError
from workers.store.tasks import PerTask

log = logging.getLogger(__name__)

# Redis does nothing else while it joins a batch: some tens of milliseconds at this size.
BATCH_SIZE = 20_000
# A batch costs a commit and a write for each cell however small it is, so small ones are spaced.
_FULL_ENOUGH = 400
_SPACING_SECONDS = 0.2
_RETRY_SECONDS = 1.0

Verdicts = list[tuple[str, Feedback]]  # with their ids


class Intake:
    def __init__(
        self, kafka: KafkaSettings, names: Names, tasks: PerTask[MonitorTask], redis: Redis
    ) -> None:
        self._kafka, self._names, self._tasks, self._redis = kafka, names, tasks, redis
        self._capacity = tasks.main.joiner.store.capacity
        self.labels = Counter(read=0, invalid=0)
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
            # Asked anew: a worker may have heard of a task before this monitor has.
            if not (self._persist(self._tasks.refresh, stop) and self._count(batch, stop)):
                return
            consumer.commit(offsets)
            if len(batch) < _FULL_ENOUGH:
                stop.wait(_SPACING_SECONDS)

    def _count(self, batch: Batch, stop: threading.Event) -> bool:
        """Return False if stopped before Redis has taken the whole batch."""
        tasks = self._tasks.current
        labels, feedback = self._read_labels(batch), self._read_feedback(batch, tasks)
        for name, task in tasks.items():
            task.joiner.store.capacity = self._capacity // len(tasks)
            steps = (
                partial(self._add_labels, task, task_labels(labels, name)),
                partial(self._add_feedback, task, feedback[name]),
            )
            if not all(self._persist(step, stop, name) for step in steps):
                return False
        self.labels.update(read=len(labels))
        return True

    def _persist(
        self, action: Callable[[], object], stop: threading.Event, task: str = MAIN
    ) -> bool:
        """Try until Redis takes it. The join counts a repeat once, so a lost reply is harmless."""
        while True:
            try:
                with reaching(self._redis):
                    action()
                return True
            except (StoreError, RegistryError) as error:
                if task != MAIN and isinstance(error, RegistryError):
                    return True  # its damaged record, which `status` shows, must not stop the rest
                self._report(error)
            if stop.wait(_RETRY_SECONDS):
                return False

    def _read_labels(self, batch: Batch) -> list[LabelRecord]:
        values = list(compress(batch.values, map(self._names.labels.__eq__, batch.topics)))
        records = decode_labels(values)
        self.labels.update(invalid=len(values) - len(records))
        return records

    def _read_feedback(
        self, batch: Batch, tasks: Mapping[str, MonitorTask]
    ) -> Mapping[str, Verdicts]:
        rows = compress(range(len(batch)), map(self._names.feedback.__eq__, batch.topics))
        by_task: defaultdict[str, Verdicts] = defaultdict(list)
        refusals = []
        for row in rows:
            try:
                id_, feedback = decode_feedback(batch.values[row], batch.timestamps[row], tasks)
                by_task[feedback.task].append((id_, feedback))
            except InputError as error:
                refusals.append((row, error))
        if refusals:
            tasks[MAIN].feedback[Outcome.INVALID] += len(refusals)
            row, first = refusals[0]
            place = {"partition": batch.partitions[row], "offset": batch.offsets[row]}
            log.warning("feedback skipped: %s", first, extra={"messages": len(refusals), **place})
        return by_task

    def _add_labels(self, task: MonitorTask, records: Sequence[LabelRecord]) -> None:
        if records:
            task.joiner.add_labels(records, self._now())

    def _add_feedback(self, task: MonitorTask, verdicts: Verdicts) -> None:
        if verdicts:
            task.feedback.update(outcomes := task.joiner.add_feedback(verdicts, self._now()))
            if refused := outcomes[Outcome.INVALID]:
                why = "it has several labels or none, and the model gives one"
                log.warning("feedback skipped: %s", why, extra={"messages": refused})

    def _now(self) -> int:
        """Redis's clock: a monitor whose own is ahead would erase the windows that all share."""
        return int(self._redis.time()[0])

    def _report(self, error: Exception) -> None:
        if str(error) != self.problem:
            log.warning("%s; trying again", error)
        self.active_at, self.problem = time.monotonic(), str(error)
