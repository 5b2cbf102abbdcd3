"""Label and feedback messages, as the monitor and `export` read them."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from textcls.documents import to_id, to_label
from textcls.errors import InputError
from textcls.inputs.messages import parse_json
from textcls.labels.message import LabelCore, Opinion

MAX_LABEL_CHARACTERS = 500

_LABEL = msgspec.json.Decoder(LabelCore)


class Feedback(NamedTuple):
    truth: str
    timestamp: int  # Kafka's: of two verdicts on an id, the later one stands
    echo: Opinion | None = None  # the model and its label, if the feedback repeats them


def decode_labels(values: Iterable[bytes | None]) -> list[LabelCore]:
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


def decode_feedback(value: bytes | None, timestamp: int) -> tuple[str, Feedback]:
    """Return the id and the feedback, or raise an InputError that doesn't quote the message."""
    message = parse_json(value or b"")
    if not isinstance(message, dict):
        raise InputError("feedback must be a JSON object")
    id_, truth = to_id(message.get("id")), to_label(message.get("label"))
    if id_ is None or truth is None:
        raise InputError('feedback needs an "id" and a "label"')
    model = to_label(message.get("model")) if "predicted" in message else None
    predicted = to_label(message["predicted"]) if model else None
    if any(len(name or "") > MAX_LABEL_CHARACTERS for name in (truth, model, predicted)):
        raise InputError(f"a label in feedback has over {MAX_LABEL_CHARACTERS} characters")
    return str(id_), Feedback(truth, timestamp, Opinion(model, predicted) if model else None)
