"""A joiner on a real Redis, driven with plain dicts and a clock that the test sets."""

import json

from workers.messages.feedback import decode_feedback, decode_labels
from workers.monitor.classes import Classes
from workers.monitor.joiner import Joiner
from workers.monitor.quality import measure_quality
from workers.store.join import JoinStore
from workers.store.windows import Unmatched, Windows

START = 1_800_000_000
HOUR = 3_600
CLASSES = Classes(["a", "b", "c", "1"])


def label(id_, given, model="m1", **more):
    return {"id": id_, "label": given, "confidence": 0.9, "model": model, "idf_epoch": 0, **more}


def encoded(messages):
    return [json.dumps(message).encode() for message in messages]


class Joining:
    def __init__(self, redis, *, capacity=1_000_000, seconds=24 * HOUR, models=None):
        self.now = START
        self.store = JoinStore(redis, "test", seconds=seconds, capacity=capacity)
        self.windows = Windows(redis, "test")
        self.classes = (models or {"m1": CLASSES, "m2": CLASSES}).get
        rollouts = {frozenset(("m1", "m2")): "r1"}
        self.joiner = Joiner(self.store, self.classes, lambda: rollouts)

    def labels(self, *messages):
        self.joiner.add_labels(decode_labels(encoded(messages)), self.now)

    def feedback(self, *messages, timestamp=0):
        items = [decode_feedback(value, timestamp) for value in encoded(messages)]
        return self.joiner.add_feedback(items, self.now)

    def cells(self, window="24h"):
        return self.windows.read(window, self.now)

    def quality(self, window="24h", model="m1", sample="all"):
        return measure_quality(self.cells(window), self.classes).get((model, sample))

    def confusion(self, window="24h", model="m1", sample="all"):
        quality = self.quality(window, model, sample)
        return dict(quality.confusion) if quality else {}

    def unmatched(self):
        return self.cells().get(Unmatched(), 0)
