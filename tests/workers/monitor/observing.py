"""A monitor's parts in this process, without Kafka."""

import msgspec

from tests.corpora import as_documents
from tests.workers.monitor.joining import encoded
from textcls.labels.building import LabelSettings, label_messages
from workers.messages.feedback import decode_labels
from workers.monitor.catalog import Catalog
from workers.monitor.joiner import Joiner
from workers.monitor.observer import Observer
from workers.monitor.settings import QualitySettings
from workers.store.reloader import Reloader


def labels_of(model, rows, beside=None):
    """Return the messages of a model that serves `rows`, with the opinions of the one `beside`."""
    documents = as_documents([row | {"id": number} for number, row in enumerate(rows)])
    messages = label_messages(model, documents, model.classify(documents), LabelSettings())
    messages = msgspec.to_builtins(messages)
    for message, other in zip(messages, labels_of(beside, rows) if beside else (), strict=False):
        message["other"] = {name: other[name] for name in ("model", "label", "confidence")}
    return messages


class Observing:
    def __init__(self, registry, **options):
        settings, catalog = QualitySettings(**options), Catalog(Reloader(registry))
        store = settings.open_join(registry.redis, registry.namespace)
        self._now = registry.now
        self._joiner = Joiner(store, catalog.classes, catalog.rollouts)
        self._observer = Observer(registry, catalog, settings)

    def add(self, messages):
        self._joiner.add_labels(decode_labels(encoded(messages)), int(self._now()))

    def snapshot(self):
        self._observer.step()
        return self._observer.snapshot
