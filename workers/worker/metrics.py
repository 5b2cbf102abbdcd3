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
from workers.runtime.endpoints import Health
from workers.store.reloader import Reloader
from workers.worker.probe import KafkaProbe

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

    def __init__(self, reloader: Reloader, probe: KafkaProbe, health: Callable[[], Health]) -> None:
        self.kafka_errors = 0
        self.rebalances = 0
        self.partitions = 0
        self.last_poll = 0.0
        self._reloader, self._probe, self._health = reloader, probe, health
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
        counts, reloads = self._counts, self._reloader.reloads
        for name, documentation, label, values, source in (
            ("documents", "Committed records.", "outcome", OUTCOMES, counts),
            ("abstentions", "Documents given no label.", "reason", ABSTENTIONS, counts),
            ("dead_letters", "Committed dead letters.", "reason", get_args(Reason), counts),
            ("reviews", "Documents sent for review.", "kind", get_args(Review), counts),
            ("model_reloads", "Attempts to load a model.", "outcome", tuple(reloads), reloads),
        ):
            counter = CounterMetricFamily(f"textcls_{name}", documentation, labels=[label])
            for value in values:
                counter.add_metric([value], source[value])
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
            ("redis_up", "1 if Redis answers.", self._reloader.redis_up),
            ("assigned_partitions", "Partitions that this worker reads.", self.partitions),
            ("last_poll_timestamp_seconds", "When the worker last polled Kafka.", self.last_poll),
        ):
            yield GaugeMetricFamily(f"textcls_{name}", documentation, float(level))
        yield self._latency.family()
        yield self._batches.family()
        yield from self._models()

    def _models(self) -> Iterator[Metric]:
        info = GaugeMetricFamily("textcls_model_info", "Models in use.", labels=["model", "role"])
        epochs = GaugeMetricFamily("textcls_idf_epoch", "The IDF epoch in use.", labels=["model"])
        if serving := self._reloader.current():
            for role, served in (("active", serving.active), ("candidate", serving.candidate)):
                if served:
                    info.add_metric([served.model.version, role], 1)
                    epochs.add_metric([served.model.version], served.epoch)
        yield info
        yield epochs
