"""Reads what all monitors have counted, once a second, and rolls back a canary that is bad."""

import logging
import time
from collections import Counter, deque
from collections.abc import Mapping
from dataclasses import dataclass

import msgspec

from textcls.errors import TextclsError
from workers.messages.tasks import task_field
from workers.monitor.catalog import Baseline, Catalog
from workers.monitor.disagreement import weigh
from workers.monitor.quality import Quality, Sample, measure_quality
from workers.monitor.settings import QualitySettings
from workers.monitor.traffic import Traffic, measure_traffic
from workers.runtime.background import Background
from workers.store.connection import reaching
from workers.store.deployment import Deployment
from workers.store.join import Pool, Shelf
from workers.store.registry import Registry
from workers.store.rollouts import Decision, Evidence, decisions, end_rollout
from workers.store.windows import (
    Counts,
    Labelled,
    SetVerdict,
    Unmatched,
    Verdict,
    Windows,
    read_windows,
)

log = logging.getLogger(__name__)

# Models without a role are reported only if they are among the busiest.
_FORMER_MODELS = 5
_HISTORY = 125
# Labels are counted a batch at a time, so a rate over fewer readings is jagged.
_RATE_READINGS = 3


@dataclass(frozen=True)
class WindowView:
    quality: dict[tuple[str, Sample], Quality]
    traffic: dict[str, Traffic]
    unmatched: int


@dataclass(frozen=True)
class Snapshot:
    deployment: Deployment | None
    baselines: dict[str, Baseline | None]  # of each model that is reported
    windows: dict[str, WindowView]
    pools: dict[Pool, Shelf]
    evidence: Evidence | None
    decisions: list[Decision]
    throughput: list[tuple[float, float]]  # time, and labels a second


class Observer(Background):
    """`snapshot` is None while Redis can't be read: old figures must not pass for new.

    `latest` is the last one that was read, with its monotonic time.
    """

    def __init__(self, registry: Registry, catalog: Catalog, settings: QualitySettings) -> None:
        super().__init__("observer", 1.0)
        self.snapshot: Snapshot | None = None
        self.latest: tuple[Snapshot, float] | None = None
        self.problem: str | None = "connecting to Redis"
        self._registry, self._catalog, self._settings = registry, catalog, settings
        self._windows = Windows(registry.redis, registry.namespace)
        self._join = settings.open_join(registry.redis, registry.namespace)
        self._labelled: deque[tuple[float, int]] = deque(maxlen=_HISTORY)
        self._warned_of: str | None = None

    def step(self) -> None:
        snapshot = None
        try:
            with reaching(self._registry.redis):
                deployment, cells = self._catalog.refresh(), read_windows(self._registry)
                evidence = weigh(self._registry, self._catalog, deployment, cells)
                # First, so that nothing that fails later can keep a bad canary serving.
                if deployment and evidence and self._guard_canary(deployment, evidence):
                    deployment, evidence = self._catalog.refresh(), None
                snapshot = self._observe(deployment, cells, evidence)
            self.problem, self.latest = None, (snapshot, time.monotonic())
        except TextclsError as error:
            self.problem = str(error)
        finally:
            self.snapshot = snapshot

    def _guard_canary(self, deployment: Deployment, evidence: Evidence) -> bool:
        """Return whether the rollout is over."""
        details = {"model": deployment.candidate, **msgspec.to_builtins(evidence)}
        details |= task_field(self._registry.task)
        if evidence.condemns and deployment.mode == "canary" and self._settings.auto_rollback:
            if end_rollout(self._registry, deployment, "rolled back", evidence):
                log.warning("canary rolled back", extra=details)
            return True
        disagreement = evidence.disagreement
        if disagreement and disagreement.is_suspect and self._warned_of != deployment.rollout:
            self._warned_of = deployment.rollout
            log.warning("the candidate %s, and is left running", disagreement, extra=details)
        return False

    def _observe(
        self, deployment: Deployment | None, cells: Mapping[str, Counts], evidence: Evidence | None
    ) -> Snapshot:
        now = self._registry.now()
        self._join.tidy(int(now))
        self._labelled.append((now, self._windows.labelled()))
        models = _reported_models(deployment, list(cells.values()))
        return Snapshot(
            deployment,
            {model: self._catalog.baseline(model) for model in models},
            {window: self._view(counts, set(models)) for window, counts in cells.items()},
            {pool: self._join.pool(pool) for pool in Pool},
            evidence,
            decisions(self._registry, deployment),
            self._throughput(),
        )

    def _view(self, cells: Counts, models: set[str]) -> WindowView:
        own = {cell: n for cell, n in cells.items() if getattr(cell, "model", None) in models}
        quality = measure_quality(own, self._catalog.classes)
        return WindowView(quality, measure_traffic(own), cells.get(Unmatched(), 0))

    def _throughput(self) -> list[tuple[float, float]]:
        readings = list(self._labelled)
        earlier = [readings[0]] * (_RATE_READINGS - 1) + readings
        return [
            (end, max(0, after - before) / (end - start))
            for (start, before), (end, after) in zip(earlier, readings[1:], strict=False)
            if end > start
        ]


def _reported_models(deployment: Deployment | None, windows: list[Counts]) -> list[str]:
    roles = (deployment.active, deployment.candidate, deployment.previous) if deployment else ()
    models = [model for model in roles if model]
    former: list[str] = []
    # Shorter windows come first, so the most recent models win.
    for cells in windows:
        activity: Counter[str] = Counter()
        for cell, count in cells.items():
            if isinstance(cell, Labelled | Verdict | SetVerdict):
                activity[cell.model] += count
        former += [m for m, _ in activity.most_common() if m not in models and m not in former]
    return list(dict.fromkeys(models)) + former[:_FORMER_MODELS]
