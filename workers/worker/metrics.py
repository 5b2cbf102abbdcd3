"""What a worker exports to Prometheus."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import get_args

import numpy as np
from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from textcls.kernels.arrays import F64
from textcls.labels.message import Review
from workers.messages.dead_letters import Reason
from workers.messages.tasks import task_field
from workers.runtime.endpoints import Health
from workers.store.tasks import PerTask
from workers.worker.labelling import count_name
from workers.worker.probe import KafkaProbe
from workers.worker.task import WorkerTask

OUTCOMES = ("labelled", "abstained", "dead_letter", "skipped")
ABSTENTIONS = ("empty", "no_known_terms", "low_confidence", "unfamiliar")
_SECONDS = (0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600)


class _Histogram:
    """Takes a batch at a time: the client's own histogram costs a microsecond an observation."""

    def __init__(self, name: str, documentation: str) -> None:
        self._name, self._documentation = name, documentation
        self._state = np.zeros(len(_SECONDS) + 1, np.int64), 0.0

    def observe(self, seconds: F64) -> None:
        counts, total = self._state
        added = np.bincount(np.searchsorted(_SECONDS, seconds), minlength=len(counts))
        self._state = counts + added, total + float(seconds.sum())

    def family(self) -> Metric:
        counts, total = self._state
        bounds = [*(str(float(bound)) for bound in _SECONDS), "+Inf"]
        buckets = list(zip(bounds, counts.cumsum().tolist(), strict=True))
        return HistogramMetricFamily(self._name, self._documentation, buckets, total)


class WorkerMetrics(Collector):
    """The loop sets plain attributes, and a scrape turns them into series."""

    def __init__(
        self, tasks: PerTask[WorkerTask], probe: KafkaProbe, health: Callable[[], Health]
    ) -> None:
        self.kafka_errors = 0
        self.rebalances = 0
        self.partitions = 0
        self.last_poll = 0.0
        self._tasks, self._probe, self._health = tasks, probe, health
        self._counts: Counter[str] = Counter()
        self._latency = _Histogram(
            "textcls_latency_seconds", "From a document's Kafka timestamp to its label."
        )
        self._batches = _Histogram("textcls_batch_seconds", "From a batch's arrival to its labels.")

    def committed(
        self, counts: Counter[str], timestamps: Sequence[int], started: float, ended: float
    ) -> None:
        self._counts.update(counts)
        self._batches.observe(np.array([max(ended - started, 0)]))
        produced = np.fromiter(timestamps, np.int64, len(timestamps))
        self._latency.observe(np.maximum(ended - produced[produced > 0] / 1000, 0))

    def collect(self) -> Iterator[Metric]:
        counts = self._counts
        for name, documentation, label, values in (
            ("documents", "Committed records.", "outcome", OUTCOMES),
            ("dead_letters", "Committed dead letters.", "reason", get_args(Reason)),
        ):
            counter = CounterMetricFamily(f"textcls_{name}", documentation, labels=[label])
            for value in values:
                counter.add_metric([value], counts[value])
            yield counter
        yield CounterMetricFamily(
            "textcls_ambiguous_documents", "Messages with two possible bodies.", counts["ambiguous"]
        )
        yield CounterMetricFamily(
            "textcls_kafka_errors", "Failures that forced a reconnection.", self.kafka_errors
        )
        yield CounterMetricFamily(
            "textcls_assignment_changes", "Changes in this worker's partitions.", self.rebalances
        )
        for name, documentation, level in (
            ("worker_ready", "1 if the worker can label.", self._health().ready),
            ("kafka_up", "1 if Kafka answers.", self._probe.up),
            ("redis_up", "1 if Redis answers.", self._tasks.main.reloader.redis_up),
            ("assigned_partitions", "Partitions that this worker reads.", self.partitions),
            ("last_poll_timestamp_seconds", "When the worker last polled Kafka.", self.last_poll),
        ):
            yield GaugeMetricFamily(f"textcls_{name}", documentation, float(level))
        yield self._latency.family()
        yield self._batches.family()
        yield from self._by_task()

    def _by_task(self) -> list[Metric]:
        abstentions = Metric("textcls_abstentions", "Documents given no label.", "counter")
        reviews = Metric("textcls_reviews", "Documents sent for review.", "counter")
        reloads = Metric("textcls_model_reloads", "Attempts to load a model.", "counter")
        info = Metric("textcls_model_info", "Models in use.", "gauge")
        epochs = Metric("textcls_idf_epoch", "The IDF epoch in use.", "gauge")

        def add(family: Metric, task: str, value: float, **labels: str) -> None:
            suffix = "_total" if family.type == "counter" else ""
            family.add_sample(family.name + suffix, labels | task_field(task), value)

        for name, task in self._tasks.current.items():
            for reason in ABSTENTIONS:
                add(abstentions, name, self._counts[count_name(name, reason)], reason=reason)
            for kind in get_args(Review):
                add(reviews, name, self._counts[count_name(name, kind)], kind=kind)
            for outcome, count in task.reloader.reloads.items():
                add(reloads, name, count, outcome=outcome)
            if serving := task.reloader.current():
                for role, served in (("active", serving.active), ("candidate", serving.candidate)):
                    if served:
                        add(info, name, 1, model=served.model.version, role=role)
                        add(epochs, name, served.epoch, model=served.model.version)
        return [abstentions, reviews, reloads, info, epochs]
