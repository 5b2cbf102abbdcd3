"""One monitor process, with its background threads."""

import gc
import logging
import threading
import time
from dataclasses import dataclass
from functools import partial

from prometheus_client import CollectorRegistry, ProcessCollector

from textcls.errors import TextclsError
from workers.monitor.exporter import Exporter
from workers.monitor.intake import Intake
from workers.monitor.lag import LagWatcher
from workers.monitor.maintenance import IdfSettings
from workers.monitor.observer import Observer
from workers.monitor.settings import QualitySettings
from workers.monitor.task import MonitorTask
from workers.runtime.endpoints import MONITOR_PORT, EndpointSettings, Health, serve_endpoints
from workers.runtime.settings import KafkaSettings, Names, StartupSettings
from workers.store.registry import RegistrySettings, open_registry
from workers.store.tasks import PerTask

log = logging.getLogger(__name__)

_STUCK_SECONDS = 300.0


@dataclass(frozen=True)
class MonitorSettings:
    names: Names
    kafka: KafkaSettings
    registry: RegistrySettings
    quality: QualitySettings
    idf: IdfSettings
    endpoints: EndpointSettings
    startup: StartupSettings


class Monitor:
    def __init__(self, settings: MonitorSettings) -> None:
        self._settings, self.names = settings, settings.names
        names, registry = settings.names, open_registry(settings.registry, settings.names.namespace)
        self.tasks = PerTask(registry, partial(MonitorTask, settings.quality, settings.idf))
        self.observer = self.tasks.main.observer
        self._intake = Intake(settings.kafka, names, self.tasks, registry.redis)
        self.lag = LagWatcher(settings.kafka, names, registry.redis)

    def health(self) -> Health:
        if time.monotonic() - self._intake.active_at > _STUCK_SECONDS:
            return Health(False, False, "stuck")
        problem = self.lag.problem or self.observer.problem or self._intake.problem
        return Health(True, not problem, problem or "monitoring")

    def run(self, stop: threading.Event) -> None:
        settings = self._settings
        metrics = CollectorRegistry()
        metrics.register(
            Exporter(self._intake, self.lag, self.tasks, settings.quality.metric_classes)
        )
        ProcessCollector(registry=metrics)
        with (
            serve_endpoints(settings.endpoints, MONITOR_PORT, metrics, self.health),
            self.tasks,
            self.lag,
        ):
            self._wait_for_servers(stop, settings.startup.startup_timeout)
            # A batch makes many short-lived tuples, and each collection would walk the libraries.
            gc.freeze()
            gc.set_threshold(100_000)
            self._intake.run(stop)

    def _wait_for_servers(self, stop: threading.Event, timeout: float) -> None:
        """Give up only on a server that has never answered: its address is likely wrong."""
        deadline = time.monotonic() + timeout
        silent: list[LagWatcher | Observer] = [self.lag, self.observer]
        while silent and not stop.wait(0.05):
            silent = [watcher for watcher in silent if watcher.problem]
            for problem in (watcher.problem for watcher in silent):
                if problem and not problem.startswith("connecting") and time.monotonic() > deadline:
                    raise TextclsError(problem)
