"""What the classifier reads."""

from collections.abc import Mapping
from enum import IntEnum
from typing import Any

import msgspec

# Characters of a document that are read; its label message says when there were more.
MAX_CHARACTERS = 200_000
MAX_CLASSES = 2_000


class Role(IntEnum):
    """The part that a block of text plays in its document."""

    BODY = 0
    TITLE = 1
    HEADING = 2
    EMPHASIS = 3
    MINOR = 4  # captions, table cells, quotations


Block = tuple[Role, str]


class Document(msgspec.Struct, gc=False):
    """A text, with the blocks of its HTML page if it had one, and its true label if known."""

    text: str = ""
    title: str = ""
    blocks: tuple[Block, ...] = ()
    id: str | int | None = None
    label: str | None = None


def to_document(item: str | Mapping[str, Any] | Document) -> Document:
    """Accept what a Python caller may pass for a document."""
    if isinstance(item, Document):
        return item
    if isinstance(item, str):
        return Document(item)
    return Document(item.get("text") or "", item.get("title") or "")
