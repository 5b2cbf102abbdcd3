"""One monitor process, with its background threads."""

import gc
import logging
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, ProcessCollector

from textcls.errors import ConfigError, TextclsError
from workers.console.app import Console, ConsoleSettings
from workers.endpoints import MONITOR_PORT, EndpointSettings, Health, serve, serve_endpoints
from workers.maintenance import IdfSettings, Maintenance
from workers.monitor.catalog import Catalog
from workers.monitor.exporter import Exporter
from workers.monitor.intake import Intake
from workers.monitor.joiner import Joiner
from workers.monitor.lag import LagWatcher
from workers.monitor.observer import Observer
from workers.monitor.settings import QualitySettings
from workers.reloader import Reloader
from workers.settings import KafkaSettings, Names, StartupSettings
from workers.store.registry import RegistrySettings, open_registry

log = logging.getLogger(__name__)

CONSOLE_PORT = 8080
_STUCK_SECONDS = 300.0


@dataclass(frozen=True)
class MonitorSettings:
    names: Names
    kafka: KafkaSettings
    registry: RegistrySettings
    quality: QualitySettings
    idf: IdfSettings
    console: ConsoleSettings
    endpoints: EndpointSettings
    startup: StartupSettings


class Monitor:
    def __init__(self, settings: MonitorSettings) -> None:
        self._settings = settings
        names, registry = settings.names, open_registry(settings.registry, settings.names.namespace)
        self._reloader = Reloader(registry)
        catalog = Catalog(self._reloader)
        store = settings.quality.open_join(registry.redis, names.namespace)
        joiner = Joiner(store, catalog.classes, catalog.rollouts)
        self._intake = Intake(settings.kafka, names, joiner, registry.redis)
        self._observer = Observer(registry, catalog, settings.quality)
        self._lag = LagWatcher(settings.kafka, names)

    def health(self) -> Health:
        if time.monotonic() - self._intake.active_at > _STUCK_SECONDS:
            return Health(False, False, "stuck")
        problem = self._lag.problem or self._observer.problem or self._intake.problem
        return Health(True, not problem, problem or "monitoring")

    def run(self, stop: threading.Event) -> None:
        settings = self._settings
        metrics = CollectorRegistry()
        metrics.register(
            Exporter(self._intake, self._lag, self._observer, settings.quality.metric_classes)
        )
        ProcessCollector(registry=metrics)
        with (
            serve_endpoints(settings.endpoints, MONITOR_PORT, metrics, self.health),
            self._console(),
            self._reloader,
            Maintenance(self._reloader, settings.idf),
            self._observer,
            self._lag,
        ):
            self._wait_for_servers(stop, settings.startup.startup_timeout)
            # A batch makes many short-lived tuples, and each collection would walk the libraries.
            gc.freeze()
            gc.set_threshold(100_000)
            self._intake.run(stop)

    def _wait_for_servers(self, stop: threading.Event, timeout: float) -> None:
        """Give up only on a server that has never answered: its address is likely wrong."""
        deadline = time.monotonic() + timeout
        silent: list[LagWatcher | Observer] = [self._lag, self._observer]
        while silent and not stop.wait(0.05):
            silent = [watcher for watcher in silent if watcher.problem]
            for problem in (watcher.problem for watcher in silent):
                if problem and not problem.startswith("connecting") and time.monotonic() > deadline:
                    raise TextclsError(problem)

    @contextmanager
    def _console(self) -> Iterator[None]:
        settings = self._settings.console
        app = Console(settings, self._settings.names, self._reloader, self._observer, self._lag)
        host, wanted = settings.console_host, settings.console_port
        with ExitStack() as stack:
            if settings.console:
                try:
                    port = stack.enter_context(
                        serve(app, host, CONSOLE_PORT if wanted is None else wanted)
                    )
                except ConfigError:
                    if wanted is not None:
                        raise
                    port = stack.enter_context(serve(app, host, 0))
                log.info("serving the console", extra={"url": f"http://{host}:{port}/"})
            yield
