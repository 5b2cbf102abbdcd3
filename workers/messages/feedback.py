"""Label and feedback messages, as the monitor and `export` read them."""

from collections.abc import Iterable
from typing import Annotated, NamedTuple

import msgspec

from textcls.documents import to_id, to_label
from textcls.errors import InputError
from textcls.inputs.messages import parse_json

MAX_LABEL_CHARACTERS = 500


class OtherRecord(msgspec.Struct, gc=False):
    """What the model that did not serve a document said of it."""

    model: str
    label: str | None
    confidence: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.0


class LabelRecord(msgspec.Struct, gc=False):
    """The fields of a label message that bear on quality; the rest are skipped unparsed."""

    id: str | int
    label: str | None
    model: str
    confidence: float = 0.0
    known: float = 1.0
    truth: str | None = None
    review: str | None = None
    other: OtherRecord | None = None


_LABEL = msgspec.json.Decoder(LabelRecord)


def decode_labels(values: Iterable[bytes | None]) -> list[LabelRecord]:
    """Return the valid messages."""
    records = []
    for value in values:
        try:
            record = _LABEL.decode(value or b"")
        except msgspec.DecodeError, UnicodeError, RecursionError:
            continue
        if 0 <= record.confidence <= 1 and 0 <= record.known <= 1:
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
    return str(id_), Feedback(truth, timestamp, Label(model, predicted) if model else None)


class Other(msgspec.Struct, frozen=True, gc=False):
    """The second model that scored a document."""

    model: str
    label: str | None


class Label(NamedTuple):
    """What the join reads of a label message."""

    model: str
    label: str | None
    review: str | None = None
    truth: str | None = None
    other: Other | None = None


class Feedback(NamedTuple):
    truth: str
    timestamp: int  # Kafka's: of two verdicts on an id, the later one stands
    echo: Label | None = None
