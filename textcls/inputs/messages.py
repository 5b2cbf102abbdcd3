"""From a message's bytes to a document. No error here quotes the message: errors are logged."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from textcls.documents import MAX_MESSAGE_BYTES, Document, kind_of
from textcls.errors import ConfigError, InputError
from textcls.inputs.names import PARTS
from textcls.inputs.records import UNPARSED, RecordDecoder
from textcls.terminal.settings import setting

# Escaped backslashes and whole pairs are matched only so as to be stepped over.
_HALF_A_PAIR = re.compile(
    r"(\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})|\\ud[89a-f][0-9a-f]{2}", re.IGNORECASE
)


@dataclass(frozen=True)
class Fields:
    """Where a message keeps each part of a document. Dots lead into nested objects."""

    text_field: str | None = setting(
        None, "The message field with the text; a.b if nested. Default: text, content, body, ..."
    )
    title_field: str | None = setting(
        None, "The message field with the title. Default: title, headline, ..."
    )
    html_field: str = setting("html", "The message field with an HTML page.")
    id_field: str = setting("id", "The message field with the document's id.")
    label_field: str = setting("label", "The message field with the true label, for metrics.")
    copy_fields: str = setting("", "Message fields to repeat in each label message: a,b.c.")
    plain_text: bool = setting(False, "Each message is a UTF-8 text, and not JSON.")


class DocumentDecoder:
    """Turns messages into documents, or raises InputError."""

    def __init__(self, fields: Fields | None = None) -> None:
        fields = fields or Fields()
        self._plain_text, copied = fields.plain_text, split_names(fields.copy_fields)
        if fields.plain_text and copied:
            raise ConfigError("plain-text messages have no fields to copy: drop one setting")
        self.names = {part: name for part in PARTS if (name := getattr(fields, f"{part}_field"))}
        self._records = RecordDecoder(self.names, copied)

    def decode(self, value: bytes) -> Document:
        check_size(value)
        if documents := self.decode_usual([value]):
            return documents[0]
        return self.document(to_text(value) if self._plain_text else parse_json(value))

    def document(self, record: object) -> Document:
        """Read a message that is parsed already."""
        if self._plain_text and isinstance(record, str):
            return Document(record)
        if not isinstance(record, dict):
            raise InputError(f"a document must be a JSON object, not {kind_of(record)}")
        return self._records.document(record)

    def decode_usual(self, values: Sequence[Any]) -> list[Document] | None:
        """Decode many messages quickly, or return None if any of them needs `decode`."""
        if None in values or max(map(len, values), default=0) > MAX_MESSAGE_BYTES:
            return None
        return self._records.quickly(lambda decoder: list(map(decoder.decode, values)))


def check_size(value: bytes) -> None:
    if len(value) > MAX_MESSAGE_BYTES:
        raise InputError(
            f"the message has {len(value):,} bytes; the limit is {MAX_MESSAGE_BYTES:,}"
        )


def parse_json(value: bytes | str) -> Any:
    """Parse JSON as producers write it: with a BOM, NaN, raw line breaks or half an emoji."""
    try:
        return msgspec.json.decode(value)
    except UNPARSED:
        text = value.removeprefix("\ufeff") if isinstance(value, str) else to_text(value)
    try:
        # UTF-8 can't hold half of a surrogate pair, so each becomes U+FFFD.
        return json.loads(_HALF_A_PAIR.sub(lambda pair: pair[1] or "\ufffd", text), strict=False)
    except json.JSONDecodeError as error:
        problem = error.msg.removesuffix(" at").removesuffix(" starting")
        raise InputError(f"not valid JSON: {problem} at character {error.pos + 1}") from None
    except RecursionError:
        raise InputError("the JSON is nested too deeply") from None
    except ValueError:
        raise InputError("the JSON holds a number with too many digits") from None


def split_names(names: str | None) -> tuple[str, ...]:
    return tuple(name.strip() for name in re.split("[,，]", names)) if names else ()


def to_text(value: bytes) -> str:
    try:
        return value.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"the message is not UTF-8 (at byte {error.start})") from None
