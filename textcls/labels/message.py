"""What a label message holds, for those who write it and those who read it."""

from operator import attrgetter
from typing import Annotated, Any, Literal

import msgspec

from textcls.documents import Id

Review = Literal["audit", "uncertain"]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]


class Opinion(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    """What the model that did not serve a document said of it."""

    model: str
    label: str | None
    confidence: Share = 0.0
    labels: tuple[str, ...] | None = None  # from a multi-label model
    reason: str | None = None
    rule: str | None = None

    @classmethod
    def of(cls, said: LabelMessage) -> Opinion:
        labels = None if said.labels is None else tuple(score.label for score in said.labels)
        return cls(said.model, said.label, said.confidence, labels, said.reason, said.rule)


class Score(msgspec.Struct, gc=False, omit_defaults=True):
    label: str
    confidence: float
    rule: str | None = None  # the keyword that forced it


class LabelCore(msgspec.Struct, gc=False, omit_defaults=True):
    """The fields that bear on quality. A reader that decodes only these skips the rest unparsed.

    msgspec omits only the default object itself, so a computed 0.0 or 1.0 is always written.
    """

    id: Id | None
    label: str | None  # None when the model abstains
    model: str
    confidence: Share = 0.0
    known: Share = 1.0  # share of the document's words that the model knows
    truth: str | tuple[str, ...] | None = None
    review: str | None = None  # a Review, from our workers
    other: Opinion | None = None
    idf_epoch: int | None = None
    labels: list[Score] | None = None  # from a multi-label model: all that apply, likeliest first
    rule: str | None = None  # the keyword of a rule that decided the label


class Answer(msgspec.Struct, gc=False, omit_defaults=True):
    """What a task's model said: the fields of its label message that are not the document's."""

    label: str | None
    confidence: Share
    model: str
    idf_epoch: int | None = None
    known: Share = 1.0
    reason: str | None = None
    review: str | None = None
    other: Opinion | None = None
    top_labels: list[Score] | None = None
    terms: list[str] | None = None
    labels: list[Score] | None = None
    rule: str | None = None

    @classmethod
    def of(cls, message: LabelMessage) -> Answer:
        return cls(*_ANSWER_FIELDS(message))


_ANSWER_FIELDS = attrgetter(*Answer.__struct_fields__)


class LabelMessage(LabelCore):
    fields: dict[str, Any] | None = None  # copied from the input
    partition: int | None = None
    offset: int | None = None
    row: int | None = None
    topic: str | None = None  # where workers read several
    reason: str | None = None
    truncated: bool = False
    top_labels: list[Score] | None = None
    terms: list[str] | None = None
    tasks: dict[str, Answer] | None = None  # a worker's other models


# A copied field may be of any type that Avro or Parquet has.
encode_label = msgspec.json.Encoder(enc_hook=str).encode
