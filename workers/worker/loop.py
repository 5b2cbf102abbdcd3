"""Poll, label, produce, commit. After any Kafka failure, start again from the last commit."""

import gc
import logging
import threading
import time
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from textcls.errors import TextclsError
from workers.kafka import settings_after
from workers.kafka.cluster import Cluster
from workers.kafka.port import KafkaError, Producer, TooLargeError
from workers.messages.records import Batch, Offsets, Partition
from workers.messages.schemas import SchemaOutageError
from workers.messages.tasks import MAIN
from workers.runtime.endpoints import Health
from workers.scoring.reporter import MAX_TERMS, Scored
from workers.scoring.task import WorkerTask, has_models
from workers.store.connection import StoreError
from workers.store.losses import Ledger, LossStore
from workers.store.tasks import PerTask
from workers.worker.ceilings import Ceilings
from workers.worker.delivery import AtLeastOnce, OutputLimits, open_delivery, prepare_topics
from workers.worker.labelling import Labeller, Output
from workers.worker.metrics import WorkerMetrics
from workers.worker.probe import KafkaProbe
from workers.worker.settings import WorkerSettings
from workers.worker.watchdog import Watchdog

# A batch is labelled in slices, which stay in cache and are on the wire while the next is scored.
_SLICE = 1000
_POLL_SECONDS = 0.1
_LONGEST_BACKOFF = 30.0
# A failure stands until a batch is committed, or for this long after connecting again.
_SETTLE_SECONDS = 3.0

log = logging.getLogger(__name__)


class Worker:
    def __init__(
        self, settings: WorkerSettings, tasks: PerTask[WorkerTask], stop: threading.Event
    ) -> None:
        self._settings, self._tasks, self._reloader = settings, tasks, tasks.main.reloader
        self._stop = stop
        self._names, self._kafka = settings.names, settings.kafka
        self._labeller = Labeller(settings.labelling, settings.names)
        self._probe = KafkaProbe(settings.kafka, settings.names)
        # Kept across connections, so that each aborts what the one before left open.
        self._transactional_id = (
            f"{settings.names.worker_group}.{uuid.uuid4().hex}"
            if settings.delivery.guarantee == "exactly-once"
            else None
        )
        self._failure: str | None = "connecting to Kafka"
        self._failures_in_a_row = 0
        self._ceilings = Ceilings(settings.names.outputs)
        self._assignment: set[Partition] = set()
        self._started = self._last_progress = time.monotonic()
        self._stuck_after = 10 * max(self._kafka.kafka_timeout, self._kafka.kafka_session_timeout)
        self._last_batch = -float("inf")
        self.metrics = WorkerMetrics(tasks, self._probe, self.health)

    def health(self) -> Health:
        now = time.monotonic()
        if now - self._last_progress > self._stuck_after:
            return Health(False, False, "stuck")
        if self._stop.is_set():
            return Health(True, False, "stopping")
        if self._reloader.current() is None:
            return Health(True, False, self._reloader.problem or "loading the model")
        if problem := self._probe.failure or self._failure:
            return Health(True, False, problem)
        return Health(True, True, "labelling" if now - self._last_batch < 2 else "idle")

    def run(self) -> None:
        """Return once stopped. The batch in hand is committed first."""
        watchdog = Watchdog(lambda: self._last_progress, self._stuck_after + _LONGEST_BACKOFF)
        with self._probe, watchdog:
            self._wait_for_servers_and_model()
            # Each collection would walk the libraries' objects again, and pause the labelling.
            gc.freeze()
            gc.set_threshold(100_000)
            while not self._stop.is_set():
                try:
                    self._connect_and_label()
                except (KafkaError, SchemaOutageError) as error:
                    self._back_off(error)

    def _wait_for_servers_and_model(self) -> None:
        reloader, probe = self._reloader, self._probe
        deadline = self._started + self._settings.startup.startup_timeout
        redis_answered = False
        while not (probe.has_answered and has_models(self._tasks)) and not self._stop.wait(0.02):
            self._last_progress = time.monotonic()
            redis_answered |= reloader.redis_up
            if self._last_progress > deadline:
                if probe.failure and not probe.has_answered:
                    raise TextclsError(probe.failure)
                if not redis_answered and reloader.problem != "waiting for Redis":
                    raise TextclsError(reloader.problem)

    def _connect_and_label(self) -> None:
        kafka = self._kafka
        self._last_progress = time.monotonic()
        self._labeller.prepare(Batch())
        sources, stated = self._probe.sources, self._probe.limits = prepare_topics(
            kafka, self._names
        )
        self._record_losses(sources)
        sizes = self._ceilings.producer_limits(stated)
        group, probe = self._names.worker_group, self._probe
        with open_delivery(kafka, group, sources, sizes, self._transactional_id) as delivery:
            log.info("connected to Kafka", extra={"client": kafka.kafka_client})
            settled = time.monotonic() + (_SETTLE_SECONDS if self._failures_in_a_row else 0)
            # A client's topics and limits are fixed, so new ones take a new connection.
            while not self._stop.is_set() and (probe.sources, probe.limits) == (sources, stated):
                batch = delivery.consumer.poll(self._settings.delivery.batch_size, _POLL_SECONDS)
                self._last_progress, self.metrics.last_poll = time.monotonic(), time.time()
                self._note_assignment(delivery.consumer.assignment())
                delivery.settle()
                offsets = delivery.consumer.progress(batch)
                if batch:
                    self._deliver(batch, offsets, delivery, self._ceilings.limits(stated))
                elif offsets:
                    delivery.begin(offsets)
                    delivery.commit(offsets, lambda _: None)
                elif self._last_progress >= settled:
                    self._failure = None

    def _record_losses(self, sources: list[str]) -> None:
        """The first commit will hide what retention took, and no monitor may have seen it."""
        names, group = self._names, self._names.worker_group

        def note(ledger: Ledger) -> Ledger:
            ledger.note_retention(cluster.lag(group, sources))
            return ledger

        if self._reloader.redis_up:
            store = LossStore(self._reloader.registry.redis, names.namespace, group)
            # A partition without a leader must not keep the others from being read.
            with suppress(StoreError, KafkaError), Cluster(self._kafka) as cluster:
                for loss in store.update(note).losses:
                    log.warning("in the last hour, %s", loss)

    def _deliver(
        self, batch: Batch, offsets: Offsets, delivery: AtLeastOnce, limits: OutputLimits
    ) -> None:
        started = time.time()
        tasks = self._tasks.current
        serving = {name: now for name, task in tasks.items() if (now := task.reloader.current())}
        assert MAIN in serving  # a reloader never gives up the model that it has
        counts: Counter[str] = Counter()
        to_count: list[tuple[str, Scored]] = []
        terms_kept: Counter[str] = Counter()
        timestamps = batch.timestamps
        self._labeller.prepare(batch)
        delivery.begin(offsets)
        for part in _slices(batch):
            topic = part.topics[0]
            topic_id = delivery.consumer.topic_ids[topic] or ""
            wanting = [
                name
                for name in serving
                if tasks[name].reporter.wants_counts and terms_kept[name] < MAX_TERMS
            ]
            output = self._labeller.label(part, serving, limits, keep_terms=bool(wanting))
            self._send(output, delivery.producer)
            counts.update(output.counts)
            places = output.scored.partitions, output.scored.offsets
            rows = [number or 0 for number in output.scored.row_numbers()]
            for name in output.terms.keys() & wanting:
                model, terms = serving[name].active.model, output.terms[name]
                to_count.append((name, Scored(model, terms, topic, *places, topic_id, rows)))
                terms_kept[name] += len(terms.ids)

        def committed(readable_at: float) -> None:
            self._last_batch, self._failure, self._failures_in_a_row = time.monotonic(), None, 0
            self.metrics.committed(counts, timestamps, started, readable_at)
            for name, scored in to_count:
                tasks[name].reporter.count(scored)
            if counts["dead_letter"]:
                log.warning("dead letters written", extra={"count": counts["dead_letter"]})

        delivery.commit(offsets, committed)

    def _send(self, output: Output, producer: Producer) -> None:
        names = self._names
        if output.labels:
            producer.send(names.labels, output.keys, output.labels, output.headers)
        if output.reviews:
            producer.send(names.review, *zip(*output.reviews, strict=True))
        if output.dead_letters:
            producer.send(names.dead_letters, *zip(*output.dead_letters, strict=True))
        for topic, records in output.copies.items():
            producer.send(topic, *zip(*records, strict=True))

    def _note_assignment(self, assignment: set[Partition]) -> None:
        if assignment != self._assignment:
            self._assignment = assignment
            self.metrics.partitions = len(assignment)
            self.metrics.rebalances += 1
            log.info("partitions changed", extra={"partitions": sorted(p for _, p in assignment)})

    def _back_off(self, error: KafkaError | SchemaOutageError) -> None:
        self._failure = str(error)
        if isinstance(error, KafkaError):
            self._kafka = settings_after(error, self._kafka)
            self.metrics.kafka_errors += 1
        else:
            self.metrics.registry_errors += 1
        # Retrying a refusal repeats the writes that were taken, so only refusals lengthen the wait.
        self._failures_in_a_row = self._failures_in_a_row + 1 if self._probe.up else 1
        self._note_assignment(set())
        log.warning("starting again from the last commit", extra={"error": self._failure})
        seconds = min(0.1 * 2 ** min(self._failures_in_a_row, 10), _LONGEST_BACKOFF)
        topic = error.topic if isinstance(error, TooLargeError) else None
        stated = self._probe.limits
        # After a first refusal, connecting again reads the topic's limit afresh, which may do.
        if topic and stated and self._failures_in_a_row > 1 and self._ceilings.lower(topic, stated):
            seconds = 0.1
        self._stop.wait(seconds)


def _slices(batch: Batch) -> Iterator[Batch]:
    """Each is from one topic."""
    for part in batch.by_topic():
        yield from (part[start : start + _SLICE] for start in range(0, len(part), _SLICE))
