"""Label and feedback messages, as the monitor and `export` read them."""

from collections.abc import Container, Iterable, Sequence
from typing import Any, NamedTuple

import msgspec

from textcls.documents import Truth, label_set, to_id, to_label, to_truth
from textcls.errors import InputError
from textcls.inputs.messages import parse_json
from textcls.labels.message import Answer, LabelCore, Opinion
from workers.messages.tasks import MAIN

MAX_LABEL_CHARACTERS = 500
MAX_LABELS = 200


class LabelRecord(LabelCore):
    idf_epoch: Any = None  # not used, so it may hold anything
    reason: str | None = None
    tasks: dict[str, Answer] | None = None
    topic: str | None = None


_LABEL = msgspec.json.Decoder(LabelRecord)


class Feedback(NamedTuple):
    truth: Truth
    timestamp: int  # Kafka's: of two verdicts on an id, the later one stands
    echo: Opinion | None = None  # the model and its label, if the feedback repeats them
    task: str = MAIN
    topic: str | None = None  # it counts only if workers name their topics
    audit: bool = False  # it repeats that its item was in the audit sample


def id_in_topic(id_: object, topic: str | None) -> str:
    """Name a document, where several topics may use one id. No topic's name has a slash."""
    return f"{topic}/{id_}" if topic else str(id_)


def decode_labels(values: Iterable[bytes | None]) -> list[LabelRecord]:
    """Return the valid messages."""
    records = []
    for value in values:
        try:
            record = _LABEL.decode(value or b"")
        except msgspec.DecodeError, UnicodeError, RecursionError:
            continue
        if record.id is not None:
            records.append(record)
    return records


def task_labels(records: Sequence[LabelRecord], task: str) -> Sequence[LabelRecord]:
    """Return one task's answers, as if its model had labelled alone. `truth` is the main task's."""
    if task == MAIN:
        return records
    return [
        LabelRecord(
            *(record.id, a.label, a.model, a.confidence, a.known, None, a.review, a.other),
            labels=a.labels,
            rule=a.rule,
            reason=a.reason,
            topic=record.topic,
        )
        for record in records
        if record.tasks and (a := record.tasks.get(task))
    ]


def decode_feedback(
    value: bytes | None, timestamp: int, tasks: Container[str] | None = None
) -> tuple[str, Feedback]:
    """Return the id and the feedback, or raise an InputError that doesn't quote the message."""
    message = parse_json(value or b"")
    if not isinstance(message, dict):
        raise InputError("feedback must be a JSON object")
    id_, truth = to_id(message.get("id")), _truth_in(message)
    if id_ is None or truth is None:
        raise InputError('feedback needs an "id" and a "label"')
    # Some annotation tools put their own item, or its number, under this name.
    task = named if isinstance(named := message.get("task"), str) and named else MAIN
    if tasks is not None and task not in tasks:
        raise InputError('the "task" of feedback must be one that `textcls tasks` lists')
    model = to_label(message.get("model")) if "predicted" in message else None
    predicted = to_truth(message["predicted"]) if model else None
    if max(len(label_set(truth)), len(label_set(predicted))) > MAX_LABELS:
        raise InputError(f"feedback has over {MAX_LABELS} labels")
    names = *label_set(truth), model or "", *label_set(predicted)
    if max(map(len, names)) > MAX_LABEL_CHARACTERS:
        raise InputError(f"a label in feedback has over {MAX_LABEL_CHARACTERS} characters")
    echo = None
    if model:
        labels = label_set(predicted)
        listed = labels if isinstance(message["predicted"], list) else None
        echo = Opinion(model, labels[0] if labels else None, labels=listed)
    topic = named if isinstance(named := message.get("topic"), str) and named else None
    return str(id_), Feedback(truth, timestamp, echo, task, topic, message.get("review") == "audit")


def _truth_in(message: dict[str, Any]) -> Truth | None:
    """`labels` stands only if it holds names, and all that `label` has: tools use it for more."""
    labels = message.get("labels")
    if isinstance(labels, list) and not any(isinstance(item, dict) for item in labels):
        listed, one = to_truth(labels), to_truth(message.get("label"))
        return listed if {*label_set(one)} <= {*label_set(listed)} and listed is not None else one
    return to_truth(message.get("label"))
