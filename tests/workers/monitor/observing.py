"""A monitor's parts in this process, without Kafka."""

import time

from tests.workers.monitor.joining import encoded
from workers.monitor.catalog import Catalog
from workers.monitor.joiner import Joiner
from workers.monitor.messages import decode_labels
from workers.monitor.observer import Observer
from workers.monitor.settings import QualitySettings
from workers.reloader import Reloader


class Observing:
    def __init__(self, registry, **options):
        settings, catalog = QualitySettings(**options), Catalog(Reloader(registry))
        store = settings.open_join(registry.redis, registry.namespace)
        self._joiner = Joiner(store, catalog.classes, catalog.rollouts)
        self._observer = Observer(registry, catalog, settings)

    def add(self, messages):
        self._joiner.add_labels(decode_labels(encoded(messages)), int(time.time()))

    def snapshot(self):
        self._observer.step()
        return self._observer.snapshot
