"""What a monitor runs for each task."""

from collections import Counter
from typing import Self

from workers.monitor.catalog import Catalog
from workers.monitor.entries import Outcome
from workers.monitor.joiner import Joiner
from workers.monitor.maintenance import IdfSettings, Maintenance
from workers.monitor.observer import Observer
from workers.monitor.settings import QualitySettings
from workers.store.registry import Registry
from workers.store.reloader import Reloader


class MonitorTask:
    def __init__(self, quality: QualitySettings, idf: IdfSettings, registry: Registry) -> None:
        self.reloader = Reloader(registry)
        catalog = Catalog(self.reloader)
        store = quality.open_join(registry.redis, registry.namespace)
        self.joiner = Joiner(store, catalog.classes, catalog.rollouts)
        self.observer = Observer(registry, catalog, quality)
        self.feedback = Counter(dict.fromkeys(Outcome, 0))
        self._threads = self.reloader, Maintenance(self.reloader, idf), self.observer

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        for thread in reversed(self._threads):
            thread.close()
