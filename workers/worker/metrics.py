"""What a worker exports to Prometheus."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import get_args

import numpy as np
from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from textcls.inputs.envelopes import Skip
from workers.messages.dead_letters import Reason
from workers.runtime.endpoints import Health
from workers.scoring.metrics import Histogram, task_metrics
from workers.scoring.task import WorkerTask
from workers.store.tasks import PerTask
from workers.worker.probe import KafkaProbe

OUTCOMES = ("labelled", "abstained", "dead_letter", "skipped")


class WorkerMetrics(Collector):
    """The loop sets plain attributes, and a scrape turns them into series."""

    def __init__(
        self, tasks: PerTask[WorkerTask], probe: KafkaProbe, health: Callable[[], Health]
    ) -> None:
        self.kafka_errors = self.registry_errors = 0
        self.rebalances = 0
        self.partitions = 0
        self.last_poll = 0.0
        self._tasks, self._probe, self._health = tasks, probe, health
        self._counts: Counter[str] = Counter()
        self._latency = Histogram(
            "textcls_latency_seconds", "From a document's Kafka timestamp to its label."
        )
        self._batches = Histogram("textcls_batch_seconds", "From a batch's arrival to its labels.")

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
            ("documents", "Committed records, or their rows.", "outcome", OUTCOMES),
            ("dead_letters", "Committed dead letters.", "reason", get_args(Reason)),
        ):
            counter = CounterMetricFamily(f"textcls_{name}", documentation, labels=[label])
            for value in values:
                counter.add_metric([value], counts[value])
            yield counter
        skipped = CounterMetricFamily("textcls_skipped", "What is no document.", labels=["reason"])
        for reason in get_args(Skip):
            skipped.add_metric([reason], counts[f"skipped:{reason}"])
        yield skipped
        yield CounterMetricFamily(
            "textcls_ambiguous_documents", "Messages with two possible bodies.", counts["ambiguous"]
        )
        yield CounterMetricFamily(
            "textcls_kafka_errors", "Failures that forced a reconnection.", self.kafka_errors
        )
        yield CounterMetricFamily(
            "textcls_schema_registry_errors", "Failures of the registry.", self.registry_errors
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
        reloaders = {name: task.reloader for name, task in self._tasks.current.items()}
        yield from task_metrics(reloaders, counts)
