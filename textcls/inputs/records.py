"""From a record to a document: a message, a file's row, or a mapping in Python."""

import re
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import islice, repeat
from typing import Any

import msgspec

from textcls.documents import Document, is_missing, kind_of, to_id, to_truth
from textcls.errors import InputError
from textcls.inputs.names import CONTENT, find_text_and_title, is_rival
lazy from textcls.text.html import page_blocks

MAX_COPIED_NESTING = 64
UNPARSED = (msgspec.DecodeError, UnicodeError, RecursionError)

MOST_KEYS = 200  # beyond this, keys are data and not a schema
_SLOT_TYPES = frozendict(
    text=str | None, title=str | None, id=str | int | None, label=str | int | None, html=None
)
_Flat = msgspec.defstruct("_Flat", [*_SLOT_TYPES], gc=False)
# A name that leads into no nested object, and that msgspec can give to a slot.
_SIMPLE_NAME = re.compile(r'[^."\\\x00-\x1f]{0,200}')
OPENS_JSON = re.compile(r"\s*[{[]")

type _Parse = Callable[[msgspec.json.Decoder[Any]], list[Any]]


class RecordDecoder:
    """`names` says where parts are; a text or title that it leaves out goes by its usual names.

    With `cells`, a null text is empty and a number is text, as exports of tables write them.
    A true label that can't be used is left out: it must not cost a document its prediction.
    """

    def __init__(
        self, names: Mapping[str, str], copied: tuple[str, ...] = (), *, cells: bool = False
    ) -> None:
        self.names, self._copied, self._cells = names, copied, cells
        self._keys: dict[str, None] = {}
        self._quick: _QuickDecoder | None = None

    def value(self, record: Mapping[str, Any], part: str) -> Any:
        return pick(record, self.names[part]) if part in self.names else None

    def document(self, record: Mapping[str, Any]) -> Document:
        if len(self._keys) < MOST_KEYS and not record.keys() <= self._keys.keys():
            self._keys, self._quick = self._keys | dict.fromkeys(islice(record, MOST_KEYS)), None
        names, unread = find_text_and_title(record, self.names, strings_only=not self._cells)
        text, title, html = (self._string(record, names.get(part)) for part in CONTENT)
        if text is title is html is None and not self._cells:
            wanted = (names.get(part, part) for part in CONTENT)
            raise InputError('a document needs a string in "{}", "{}" or "{}"'.format(*wanted))
        document = Document(text or "", title or "", unread=unread)
        if html:
            document.blocks = page_blocks(html, with_title=not title)
        id_ = self.value(record, "id")
        document.id = to_id(id_.get("$oid", id_) if isinstance(id_, dict) else id_)
        with suppress(InputError):
            document.label = to_truth(self.value(record, "label"))
        document.copied = copy_fields(record, self._copied)
        return document

    def quickly(self, parse: _Parse) -> list[Document] | None:
        """Decode flat records with the keys seen so far, at a fifth of the general cost.

        `parse` applies a decoder to them. Return None if any of them needs `document`.
        """
        if self._copied or not self._keys:
            return None
        self._quick = self._quick or _QuickDecoder(self.names, [*self._keys])
        return self._quick.documents(parse)

    def from_columns(self, columns: Mapping[str, Sequence[Any]]) -> list[Document] | None:
        """Decode a table's rows a column at a time. Return None if any of them needs `document`."""
        names, _ = find_text_and_title(dict.fromkeys(columns, "x"), self.names, strings_only=True)
        others = columns.keys() - names.values()
        if "html" in names or any(is_rival(name, names, self.names) for name in others):
            return None
        if not columns.keys() >= {*names.values(), *self._copied}:
            return None  # A name leads into a cell.
        parts = [columns[names[part]] if part in names else repeat(None) for part in _SLOT_TYPES]
        documents = _flat_documents([*map(_Flat, *parts, strict=False)], "text" not in names)
        for name in self._copied if documents else ():
            for document, value in zip(documents or (), columns[name], strict=True):
                if value is not None:
                    document.copied = (document.copied or {}) | {name: value}
        return documents

    def _string(self, record: Mapping[str, Any], name: str | None) -> str | None:
        value = None if name is None else pick(record, name)
        if is_missing(value):
            return None
        if isinstance(value, str) or (self._cells and type(value) in (int, float)):
            return str(value)
        raise InputError(f'"{name}" must be a string, not {kind_of(value)}')


class _QuickDecoder:
    """Reads JSON straight into a struct that has a slot for each key."""

    def __init__(self, given: Mapping[str, str], keys: list[str]) -> None:
        self._given, self._decoder = given, None
        names, _ = find_text_and_title(dict.fromkeys(keys, "x"), given, strings_only=True)
        if len({*filter(_SIMPLE_NAME.fullmatch, names.values())}) < len(names):
            return
        # A part without a name gets one that no record has, and so keeps its default.
        slots = {part: (names.get(part, f"\uffff{part}"), t) for part, t in _SLOT_TYPES.items()}
        others = [key for key in keys if key not in names.values()]
        for key in filter(_SIMPLE_NAME.fullmatch, others):
            # Only null passes for a rival, so a record that fills one takes the general path.
            slots[f"other{len(slots)}"] = key, None if is_rival(key, names, given) else msgspec.Raw
        knows_all = len(keys) < MOST_KEYS and len(slots) == len(_SLOT_TYPES) + len(others)
        # A record with only a title may have its body under one of the other keys.
        self._titles_suffice = knows_all and not (others and "text" in names)
        self._checks_first = bool(others) and "text" not in names
        row = msgspec.defstruct(
            "Record",
            [(slot, kind, None) for slot, (_, kind) in slots.items()],
            rename={slot: key for slot, (key, _) in slots.items()},
            forbid_unknown_fields=knows_all,
            gc=False,
        )
        self._decoder = msgspec.json.Decoder(row)

    def documents(self, parse: _Parse) -> list[Document] | None:
        try:
            records = parse(self._decoder) if self._decoder else []
            if not records or (self._checks_first and self._has_unread_body(records[0])):
                return None
        except UNPARSED:
            return None
        return _flat_documents(records, self._titles_suffice)

    def _has_unread_body(self, record: object) -> bool:
        fields = msgspec.json.decode(msgspec.json.encode(record))
        return find_text_and_title(fields, self._given, strings_only=True)[1] is not None


def _flat_documents(records: list[Any], titles_suffice: bool) -> list[Document] | None:
    """Convert records with a slot for each part, unless one of them has nothing to read."""
    documents = [
        Document(
            record.text or "",
            record.title or "",
            (),
            None if record.id == "" else record.id,
            None if record.label is None else str(record.label).strip() or None,
        )
        for record in records
        if (record.text and not record.text.isspace()) or (record.title and titles_suffice)
    ]
    return documents if len(documents) == len(records) else None


def to_documents(items: Iterable[object]) -> list[Document]:
    """Accept what a Python caller may pass: strings, documents and mappings."""
    decoder = RecordDecoder({"html": "html"})

    def convert(item: object) -> Document:
        if isinstance(item, Document):
            return item
        if isinstance(item, str):
            return Document(item)
        if isinstance(item, Mapping):
            return warn_of_unread(decoder.document(item), 'pass only the body, as "text"')
        if isinstance(item, bytes | bytearray | memoryview):
            raise InputError("a document is bytes: decode it to a string first")
        if is_missing(item):
            raise InputError(f"a document is {item}: drop missing texts, or pass '' for them")
        raise InputError(
            "a document must be a string or a mapping with text, title or html, "
            f"not {kind_of(item)}"
        )

    return list(map(convert, items))


def unread_warning(name: str, fix: str) -> str:
    return f'"{name}" may be the body of a document, and was not read: {fix}'


def warn_of_unread(document: Document, fix: str) -> Document:
    if document.unread:
        warnings.warn(unread_warning(document.unread, fix), stacklevel=1)
    return document


def pick(record: Mapping[str, Any], name: str) -> Any:
    """Return a field's value, or None. `a.b` is that key if it exists, else `b` inside `a`."""
    if name in record or "." not in name:
        return record.get(name)
    root, *steps = name.split(".")
    value = record.get(root)
    for step in steps:
        value = embedded(value)
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            return None
    return value


def embedded(value: Any) -> Any:
    """Return the object or list that a string holds as JSON, or else the value itself."""
    if isinstance(value, str) and OPENS_JSON.match(value):
        with suppress(*UNPARSED):
            return msgspec.json.decode(value)
    return value


def copy_fields(record: Mapping[str, Any], names: tuple[str, ...]) -> dict[str, Any] | None:
    """Return those of the named fields that have a value, or None if none has."""
    copied = {name: value for name in names if (value := pick(record, name)) is not None}
    for name, value in copied.items():
        if _is_deeper(value, MAX_COPIED_NESTING):
            raise InputError(f'"{name}" is nested more than {MAX_COPIED_NESTING} deep')
    return copied or None


def _is_deeper(value: object, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    items = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_is_deeper(item, levels - 1) for item in items)
