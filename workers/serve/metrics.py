"""What `textcls serve` exports to Prometheus, under a worker's names where they mean the same."""

from collections.abc import Iterator
from dataclasses import dataclass

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from workers.scoring.metrics import task_metrics
from workers.serve.answering import Answerer
from workers.serve.models import Models, Published
from workers.serve.outbox import Outbox


@dataclass(eq=False)
class ServeMetrics(Collector):
    answerer: Answerer
    models: Models
    outbox: Outbox | None

    def collect(self) -> Iterator[Metric]:
        counts = self.answerer.counts()
        outcomes = {outcome: counts[outcome] for outcome in ("labelled", "abstained")}
        yield _by_outcome("textcls_http_documents", "Documents answered over HTTP.", outcomes)
        yield from task_metrics(self.models.followers, counts)
        if isinstance(self.models, Published):
            up = self.models.main.reloader.redis_up
            yield GaugeMetricFamily("textcls_redis_up", "1 if Redis answers.", float(up))
        if outbox := self.outbox:
            up = outbox.has_connected and outbox.problem is None
            yield GaugeMetricFamily("textcls_kafka_up", "1 if Kafka answers.", float(up))
            yield GaugeMetricFamily(
                "textcls_outbox_waiting", "Records that wait to be written.", outbox.waiting
            )
            yield _by_outcome("textcls_outbox_records", "Records for Kafka.", outbox.outcomes)


def _by_outcome(name: str, documentation: str, counts: dict[str, int]) -> Metric:
    counter = CounterMetricFamily(name, documentation, labels=["outcome"])
    for outcome, count in counts.items():
        counter.add_metric([outcome], count)
    return counter
