"""What a label message holds, for those who write it and those who read it."""

from typing import Any, Literal

import msgspec

Review = Literal["audit", "uncertain"]


class Opinion(msgspec.Struct, gc=False):
    """What the model that did not serve a document said of it."""

    model: str
    label: str | None
    confidence: float


class Score(msgspec.Struct, gc=False):
    label: str
    confidence: float


class LabelMessage(msgspec.Struct, gc=False, omit_defaults=True):
    id: str | int | None
    label: str | None  # None when the model abstains
    confidence: float
    model: str
    idf_epoch: int
    known: float = 1.0  # share of the document's words that the model knows
    truth: str | None = None
    fields: dict[str, Any] | None = None  # copied from the input
    partition: int | None = None
    offset: int | None = None
    reason: str | None = None
    truncated: bool = False
    review: Review | None = None
    other: Opinion | None = None
    top_labels: list[Score] | None = None
    terms: list[str] | None = None


encode_label = msgspec.json.Encoder().encode
