import json

from workers.messages.records import Batch
from workers.relay.merging import merge
from workers.runtime.settings import Names
from workers.store.corrections import Corrections

NAMES = Names()


def batch(topic, message, timestamp=0):
    return Batch([topic], [0], [0], [timestamp], [None], [json.dumps(message).encode()], [None])


def test_relays_that_race_end_on_the_latest_verdict(registry):
    corrections, topic = Corrections(registry.redis, "test", 60), []

    def write(messages):
        topic.extend(json.loads(value)["label"] for value in messages.values())

    def write_after_another_relay(messages):
        if not topic:
            merge(batch(NAMES.feedback, {"id": 1, "label": "new"}, 20), NAMES, corrections, write)
        write(messages)

    label = {"id": 1, "label": "model's", "model": "m"}
    merge(batch(NAMES.labels, label), NAMES, corrections, write_after_another_relay)
    merge(batch(NAMES.feedback, {"id": 1, "label": "old"}, 3), NAMES, corrections, write)
    assert topic == ["new", "model's", "new", "new"]
