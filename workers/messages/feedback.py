"""Label and feedback messages, as the monitor and `export` read them."""

from collections.abc import Container, Iterable, Sequence
from typing import NamedTuple

import msgspec

from textcls.documents import to_id, to_label
from textcls.errors import InputError
from textcls.inputs.messages import parse_json
from textcls.labels.message import Answer, LabelCore, Opinion
from workers.messages.tasks import MAIN

MAX_LABEL_CHARACTERS = 500


class LabelRecord(LabelCore):
    tasks: dict[str, Answer] | None = None


_LABEL = msgspec.json.Decoder(LabelRecord)


class Feedback(NamedTuple):
    truth: str
    timestamp: int  # Kafka's: of two verdicts on an id, the later one stands
    echo: Opinion | None = None  # the model and its label, if the feedback repeats them
    task: str = MAIN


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


def task_labels(records: Sequence[LabelRecord], task: str) -> Sequence[LabelCore]:
    """Return one task's answers, as if its model had labelled alone. `truth` is the main task's."""
    if task == MAIN:
        return records
    return [
        LabelCore(record.id, a.label, a.model, a.confidence, a.known, None, a.review, a.other)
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
    id_, truth = to_id(message.get("id")), to_label(message.get("label"))
    if id_ is None or truth is None:
        raise InputError('feedback needs an "id" and a "label"')
    # Some annotation tools put their own item, or its number, under this name.
    task = named if isinstance(named := message.get("task"), str) and named else MAIN
    if tasks is not None and task not in tasks:
        raise InputError('the "task" of feedback must be one that `textcls tasks` lists')
    model = to_label(message.get("model")) if "predicted" in message else None
    predicted = to_label(message["predicted"]) if model else None
    if any(len(name or "") > MAX_LABEL_CHARACTERS for name in (truth, model, predicted)):
        raise InputError(f"a label in feedback has over {MAX_LABEL_CHARACTERS} characters")
    return str(id_), Feedback(truth, timestamp, Opinion(model, predicted) if model else None, task)
