"""From a message's bytes to a document. No error here quotes the message: errors are logged."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from textcls.documents import Document, compose, kind_of, to_id, to_label
from textcls.errors import ConfigError, InputError
from textcls.settings import setting

MAX_MESSAGE_BYTES = 32 * 2**20
MAX_COPIED_NESTING = 64

UNPARSED = (msgspec.DecodeError, UnicodeError, RecursionError)
USUAL_SLOTS: tuple[tuple[str, Any, None], ...] = (
    ("text", str | None, None),
    ("title", str | None, None),
    ("id", str | int | None, None),
    ("label", str | int | None, None),
)
# Escaped backslashes and whole pairs are matched only so as to be stepped over.
_HALF_A_PAIR = re.compile(
    r"(\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})|\\ud[89a-f][0-9a-f]{2}", re.IGNORECASE
)


@dataclass(frozen=True)
class Fields:
    """Where a message keeps each part of a document. Dots lead into nested objects."""

    text_field: str = setting("text", "The message field with the text; a.b if it is nested.")
    title_field: str = setting("title", "The message field with the title.")
    html_field: str = setting("html", "The message field with an HTML page.")
    id_field: str = setting("id", "The message field with the document's id.")
    label_field: str = setting("label", "The message field with the true label, for metrics.")
    copy_fields: str = setting("", "Message fields to repeat in each label message: a,b.c.")
    plain_text: bool = setting(False, "Each message is a UTF-8 text, and not JSON.")


class DocumentDecoder:
    """Turns messages into documents, or raises InputError.

    A true label that can't be used (a list of several, an object) is left out: it serves only
    metrics, and must not cost a document its label.
    """

    def __init__(self, fields: Fields | None = None) -> None:
        self._fields = fields = fields or Fields()
        self._content_names = (fields.text_field, fields.title_field, fields.html_field)
        self._copied = split_names(fields.copy_fields)
        if fields.plain_text and self._copied:
            raise ConfigError("plain-text messages have no fields to copy: drop one setting")
        self._usual = _usual_message_decoder(fields)

    def decode(self, value: bytes) -> Document:
        if len(value) > MAX_MESSAGE_BYTES:
            raise InputError(
                f"the message has {len(value):,} bytes; the limit is {MAX_MESSAGE_BYTES:,}"
            )
        if documents := self.decode_usual([value]):
            return documents[0]
        if self._fields.plain_text:
            return Document(_to_text(value))
        return self.from_record(parse_json(value))

    def decode_usual(self, values: Sequence[Any]) -> list[Document] | None:
        """Decode many messages quickly, or return None if any of them needs `decode`."""
        if (
            self._usual is None
            or None in values
            or max(map(len, values), default=0) > MAX_MESSAGE_BYTES
        ):
            return None
        try:
            return usual_documents(list(map(self._usual.decode, values)))
        except UNPARSED:
            return None

    def from_record(self, record: object) -> Document:
        """Make a document of a message that is already parsed."""
        if not isinstance(record, dict):
            raise InputError(f"a document must be a JSON object, not {kind_of(record)}")
        fields = self._fields
        document = compose(
            pick(record, fields.text_field),
            pick(record, fields.title_field),
            pick(record, fields.html_field),
            self._content_names,
        )
        document.id = to_id(pick(record, fields.id_field))
        try:
            document.label = to_label(pick(record, fields.label_field))
        except InputError:
            document.label = None
        document.copied = copy_fields(record, self._copied)
        return document


def usual_documents(records: Sequence[Any]) -> list[Document] | None:
    """Make documents of structs with `USUAL_SLOTS`, or return None if one has no text."""
    documents = [
        Document(
            record.text or "",
            record.title or "",
            (),
            None if record.id == "" else record.id,
            None if record.label is None else str(record.label).strip() or None,
        )
        for record in records
        if record.text or record.title
    ]
    return documents if len(documents) == len(records) else None


def parse_json(value: bytes | str) -> Any:
    """Parse JSON as producers write it: with a BOM, NaN, raw line breaks or half an emoji."""
    try:
        return msgspec.json.decode(value)
    except UNPARSED:
        text = value.removeprefix("\ufeff") if isinstance(value, str) else _to_text(value)
    try:
        return json.loads(mend_surrogates(text), strict=False)
    except json.JSONDecodeError as error:
        problem = error.msg.removesuffix(" at").removesuffix(" starting")
        raise InputError(f"not valid JSON: {problem} at character {error.pos + 1}") from None
    except RecursionError:
        raise InputError("the JSON is nested too deeply") from None
    except ValueError:
        raise InputError("the JSON holds a number with too many digits") from None


def mend_surrogates(json_text: str) -> str:
    """Replace each escaped half of a surrogate pair, which UTF-8 can't hold, by U+FFFD."""
    return _HALF_A_PAIR.sub(lambda match: match[1] or "\ufffd", json_text)


def pick(record: Mapping[str, Any], name: str) -> Any:
    """Return a field's value, or None. `a.b` is that key if it exists, else `b` inside `a`."""
    if name in record or "." not in name:
        return record.get(name)
    value: Any = record
    for step in name.split("."):
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            return None
    return value


def copy_fields(record: Mapping[str, Any], names: tuple[str, ...]) -> dict[str, Any] | None:
    """Return those of the named fields that have a value, or None if none has."""
    copied = {name: value for name in names if (value := pick(record, name)) is not None}
    for name, value in copied.items():
        if _is_deeper(value, MAX_COPIED_NESTING):
            raise InputError(f'"{name}" is nested more than {MAX_COPIED_NESTING} deep')
    return copied or None


def split_names(names: str | None) -> tuple[str, ...]:
    return tuple(name.strip() for name in re.split("[,，]", names)) if names else ()


def is_simple_name(name: str) -> bool:
    """Whether a name leads into no nested object, and msgspec can give it to a slot."""
    return not re.search(r'[."\\\x00-\x1f]', name)


def _is_deeper(value: object, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    items = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_is_deeper(item, levels - 1) for item in items)


def _to_text(value: bytes) -> str:
    try:
        return value.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"the message is not UTF-8 (at byte {error.start})") from None


def _usual_message_decoder(fields: Fields) -> msgspec.json.Decoder[Any] | None:
    """Read flat messages without HTML straight into slots, at a fifth of the general cost."""
    names = {
        "text": fields.text_field,
        "title": fields.title_field,
        "html": fields.html_field,
        "id": fields.id_field,
        "label": fields.label_field,
    }
    distinct = set(names.values())
    special = not all(map(is_simple_name, distinct))
    if fields.plain_text or fields.copy_fields or special or len(distinct) < len(names):
        return None
    slots = [*USUAL_SLOTS, ("html", None, None)]
    return msgspec.json.Decoder(msgspec.defstruct("Message", slots, rename=names, gc=False))
