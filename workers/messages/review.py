"""A document that is sent to editors, with what the model said of it."""

import msgspec

from textcls.documents import Document, Id
from textcls.labels.message import LabelMessage
from workers.messages.tasks import MAIN

_TITLE_CHARACTERS = 1_000
_TEXT_CHARACTERS = 20_000


class ReviewMessage(msgspec.Struct, gc=False, omit_defaults=True):
    id: Id | None
    review: str | None
    predicted: str | list[str] | None  # a list from a multi-label model
    confidence: float
    model: str
    title: str
    text: str
    task: str | None = None
    topic: str | None = None


_REVIEW = msgspec.json.Decoder(ReviewMessage)


def decode_review(value: bytes | None) -> ReviewMessage | None:
    """Return None for anything but an item with an id."""
    try:
        item = _REVIEW.decode(value or b"")
    except msgspec.DecodeError, UnicodeError, RecursionError:
        return None
    return None if item.id is None else item


def shown_text(document: Document) -> tuple[str, str]:
    """Return the title and the text, as an editor reads them."""
    text = document.text
    if document.blocks:
        text = "\n".join(filter(None, [text, *(block for _, block in document.blocks)]))
    return document.title[:_TITLE_CHARACTERS], text[:_TEXT_CHARACTERS]


def review_message(document: Document, label: LabelMessage, task: str) -> ReviewMessage:
    title, text = shown_text(document)
    return ReviewMessage(
        label.id,
        label.review,
        label.label if label.labels is None else [score.label for score in label.labels],
        label.confidence,
        label.model,
        title,
        text,
        None if task == MAIN else task,
        label.topic,
    )
