"""From a batch of labels and feedback to final labels."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import compress

from textcls.errors import InputError
from workers.messages.feedback import decode_feedback, decode_labels, task_labels
from workers.messages.final_labels import FinalLabel
from workers.messages.records import Batch
from workers.messages.tasks import MAIN
from workers.runtime.settings import Names
from workers.store.corrections import Corrections


def merge(
    batch: Batch,
    names: Names,
    corrections: Corrections,
    write: Callable[[Mapping[bytes, bytes]], None],
) -> None:
    """`write` takes messages by key, and returns once Kafka has them."""
    labels = decode_labels(compress(batch.values, map(names.labels.__eq__, batch.topics)))
    tasks = {MAIN}.union(*(label.tasks for label in labels if label.tasks))
    messages = dict(
        FinalLabel.from_model(task, label).record()
        for task in tasks
        for label in task_labels(labels, task)
    )
    verdicts = []
    for row in compress(range(len(batch)), map(names.feedback.__eq__, batch.topics)):
        with suppress(InputError):  # the monitor reports it
            id_, feedback = decode_feedback(batch.values[row], batch.timestamps[row])
            feedback = feedback if names.has_several_sources else feedback._replace(topic=None)
            key, messages[key] = FinalLabel.from_editor(id_, feedback).record()
            verdicts.append((key, feedback.timestamp, messages[key]))
    corrections.add(verdicts)
    messages |= corrections.of([*messages])
    while messages:
        write(messages)
        # Another relay may have written a correction just before this write, and been overwritten.
        messages = dict(corrections.of([*messages]).items() - messages.items())
