"""What the classifier reads."""

import math
from collections.abc import Iterable
from decimal import Decimal
from enum import IntEnum
from numbers import Integral, Real
from typing import Any
from uuid import UUID

import msgspec

from textcls.errors import InputError

# Characters of a document that are read; its label message says when there were more.
MAX_CHARACTERS = 200_000
MAX_CLASSES = 2_000
MAX_MESSAGE_BYTES = 32 * 2**20
_COLLECTIONS = list, tuple, set, frozenset


class Role(IntEnum):
    """The part that a block of text plays in its document."""

    BODY = 0
    TITLE = 1
    HEADING = 2
    EMPHASIS = 3
    MINOR = 4  # captions, table cells, quotations


Block = tuple[Role, str]
Id = str | int | float
# One label; or several, sorted; or (), which says that no label applies.
Truth = str | tuple[str, ...]


class Document(msgspec.Struct, gc=False):
    """A text, with the blocks of its HTML page if it had one, and its true labels if known."""

    text: str = ""
    title: str = ""
    blocks: tuple[Block, ...] = ()
    id: Id | None = None
    label: Truth | None = None
    copied: dict[str, Any] | None = None  # input fields that its label message repeats
    unread: str | None = None  # an input field that may have been its body

    def excerpt(self, length: int) -> str:
        """The document's beginning, on one line."""
        parts = [self.title, self.text, *(text for _, text in self.blocks[:length])]
        line = " ".join(" ".join(part.lstrip()[: 4 * length] for part in parts).split())
        return line if len(line) <= length else f"{line[:length]}…"


def to_label(value: object) -> str | None:
    """Spell a label as text, so that 1, 1.0 and "1" are one class. None if there is none.

    >>> to_label(" 01 "), to_label(1.0), to_label(["a"]), to_label("")
    ('01', '1', 'a', None)
    """
    if isinstance(value, str):
        return value.strip() or None
    if isinstance(value, bool):
        return "true" if value else "false"
    if is_missing(value):
        return None
    if isinstance(value, Real | Decimal):
        return str(_spell_number(value))
    if isinstance(value, list) and not any(isinstance(item, list) for item in value):
        labels = label_set(to_truth(value))
        if len(labels) > 1:
            raise InputError("there are several labels where one is needed")
        return labels[0] if labels else None
    raise InputError(f"a label must be a string or a number, not {kind_of(value)}")


def to_truth(value: object) -> Truth | None:
    """Read one label or a list of them. Only an empty list says that no label applies.

    >>> to_truth(["b", "a", "b"]), to_truth(["a"]), to_truth([]), to_truth([""]), to_truth("")
    (('a', 'b'), 'a', (), None, None)
    """
    if not isinstance(value, _COLLECTIONS):
        return to_label(value)
    if any(isinstance(item, _COLLECTIONS) for item in value):
        raise InputError("a label must be a string or a number, not a list")
    return truth_of(filter(None, map(to_label, value))) or (None if value else ())


def truth_of(labels: Iterable[str]) -> Truth:
    distinct = sorted(set(labels))
    return distinct[0] if len(distinct) == 1 else tuple(distinct)


def label_set(truth: Truth | None) -> tuple[str, ...]:
    return (truth,) if isinstance(truth, str) else truth or ()


def spell_truth(truth: Truth | None) -> str:
    """Spell labels for people, and as a cell that reads back the same."""
    return "[]" if truth == () else "|".join(label_set(truth))


def lineage(label: str, separator: str | None) -> list[str]:
    """List a path's nodes, from the top down to the label itself.

    >>> lineage("sport/ball/tennis", "/"), lineage("/a", "/"), lineage("a/b", None)
    (['sport', 'sport/ball', 'sport/ball/tennis'], ['/a'], ['a/b'])
    """
    steps = label.split(separator) if separator else []
    ends = [end for end in range(1, len(steps)) if steps[end - 1].strip()]
    return [*((separator or "").join(steps[:end]).strip() for end in ends), label]


def with_ancestors(truth: Truth, separator: str | None) -> Truth:
    return truth_of(node for label in label_set(truth) for node in lineage(label, separator))


def to_id(value: object) -> Id | None:
    """Keep an id as it was given. None if there is none."""
    if isinstance(value, str):
        return value or None
    if is_missing(value):
        return None
    if isinstance(value, float) and math.isfinite(value) and not value.is_integer():
        return float(value)
    if isinstance(value, Real | Decimal) and not isinstance(value, bool):
        return _spell_number(value)
    if isinstance(value, UUID):
        return str(value)
    raise InputError(f"an id must be a string or a number, not {kind_of(value)}")


def is_missing(value: object) -> bool:
    """None, or the NaN or NA that data frames put in an empty cell."""
    if isinstance(value, float):
        return value != value
    return value is None or type(value).__name__ == "NAType"


def kind_of(value: object) -> str:
    """Name a value's type in JSON's words, without showing the value."""
    return _KINDS.get(type(value), type(value).__name__)


_KINDS: dict[type, str] = {
    dict: "an object",
    list: "a list",
    str: "a string",
    int: "a number",
    float: "a number",
    bool: "true or false",
    type(None): "null",
}


def _spell_number(number: Real | Decimal) -> int | str:
    exact = number if isinstance(number, Integral | Decimal) else float(number)
    return int(exact) if isinstance(number, Integral) or float(number).is_integer() else str(number)
