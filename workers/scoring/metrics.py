"""The series that any process which labels exports."""

from collections import Counter
from collections.abc import Mapping
from typing import Protocol, get_args

import numpy as np
from prometheus_client import Metric
from prometheus_client.core import HistogramMetricFamily

from textcls.kernels.arrays import F64
from textcls.labels.message import Review
from workers.messages.tasks import task_field
from workers.scoring.answers import count_name
from workers.store.reloader import Serving

ABSTENTIONS = ("empty", "no_known_terms", "low_confidence", "unfamiliar", "forbidden")
_SECONDS = (0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600)


class Follower(Protocol):
    """What keeps one task's model current, as a `Reloader` does."""

    problem: str | None
    reloads: Counter[str]

    def current(self) -> Serving | None: ...


class Histogram:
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


def task_metrics(reloaders: Mapping[str, Follower], counts: Counter[str]) -> list[Metric]:
    abstentions = Metric("textcls_abstentions", "Documents given no label.", "counter")
    reviews = Metric("textcls_reviews", "Documents sent for review.", "counter")
    reloads = Metric("textcls_model_reloads", "Attempts to load a model.", "counter")
    info = Metric("textcls_model_info", "Models in use.", "gauge")
    epochs = Metric("textcls_idf_epoch", "The IDF epoch in use.", "gauge")

    def add(family: Metric, task: str, value: float, **labels: str) -> None:
        suffix = "_total" if family.type == "counter" else ""
        family.add_sample(family.name + suffix, labels | task_field(task), value)

    for name, reloader in reloaders.items():
        for reason in ABSTENTIONS:
            add(abstentions, name, counts[count_name(name, reason)], reason=reason)
        for kind in get_args(Review):
            add(reviews, name, counts[count_name(name, kind)], kind=kind)
        for outcome, count in reloader.reloads.items():
            add(reloads, name, count, outcome=outcome)
        if serving := reloader.current():
            for role, served in (("active", serving.active), ("candidate", serving.candidate)):
                if served:
                    add(info, name, 1, model=served.model.version, role=role)
                    add(epochs, name, served.epoch, model=served.model.version)
    return [abstentions, reviews, reloads, info, epochs]
