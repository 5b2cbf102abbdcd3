"""Messages that wrap their documents: lists of rows, and a database's change events."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, Literal, NamedTuple

import msgspec

from textcls.documents import MAX_MESSAGE_BYTES, Document, kind_of
from textcls.errors import InputError
from textcls.inputs.messages import DocumentDecoder, Fields, parse_json, split_names, to_text
from textcls.inputs.names import CONTENT
from textcls.inputs.records import OPENS_JSON, copy_fields, pick

# Why a message or a row is no document, through no fault of its own.
Skip = Literal["null", "delete", "schema_change", "no_rows", "unchanged"]

type Outcome = Document | InputError | Skip
type _Put = Callable[[Any], Any]

# What Debezium writes for a long value that an update left as it was.
_UNCHANGED = "__debezium_unavailable_value"
_ROW_BYTES = 128  # the least that a row's label takes


class Contents(NamedTuple):
    outcomes: Sequence[Outcome]
    numbered: bool = False  # they are the message's rows
    # For a list of rows: the message with just one of them, or None if copies would be too many.
    alone: Callable[[int], Any] | None = None


class EnvelopeDecoder:
    """Finds a message's documents: the rows in `rows_field`, or else the message itself."""

    def __init__(self, fields: Fields, rows_field: str | None = None) -> None:
        self._decoder = DocumentDecoder(fields)
        self._rows_field, self._copied = rows_field, split_names(fields.copy_fields)
        self._is_text = fields.plain_text and not rows_field
        self._is_flat = not rows_field
        names = self._decoder.names
        self._body = next((names[part] for part in CONTENT if part in names), "")
        self._path = rows_field or self._body.rpartition(".")[0]
        # Fields such as data.0.text name the first of a list's rows, and stand for each of them.
        listed, first, _ = ("", "", "") if rows_field else self._body.partition(".0.")
        has_rows = listed.split(".")[-1] == "data" or fields.id_field.startswith(listed + first)
        self._implied_rows = listed if first and has_rows else None

    def decode_usual(self, values: Sequence[Any]) -> list[Document] | None:
        """Decode many messages quickly, or return None if any of them needs `open`."""
        return self._decoder.decode_usual(values) if self._is_flat else None

    def parse(self, value: bytes) -> Any:
        return to_text(value) if self._is_text else parse_json(value)

    def open(self, message: Any, carried_bytes: int = 0) -> Contents:
        """Raise InputError if no row can be told. Each row's label repeats `carried_bytes`."""
        if not isinstance(message, dict):
            if self._rows_field:
                raise InputError(f"a message must be a JSON object, not {kind_of(message)}")
            return Contents([self._outcome(message)])
        inner, put = self._without_schema(message)
        if skip := "null" if inner is None else _skipped_event(inner, self._path):
            return Contents([skip])
        path = self._rows_field or self._implied_rows
        rows, put_rows = _locate(inner, path) if path else (None, put)
        if not self._rows_field and not (isinstance(rows, list) and len(rows) > 1):
            return Contents([self._unwrapped(inner)])
        if rows is None:
            raise InputError(f'the message has no rows in "{path}"')
        if rows == []:
            return Contents(["no_rows"])
        shared = copy_fields(inner, self._copied) if self._rows_field else None
        if not isinstance(rows, list):
            return Contents([self._row(rows, shared)], numbered=True)
        each = _ROW_BYTES + carried_bytes + (_size(shared) if shared else 0)
        if len(rows) * each > MAX_MESSAGE_BYTES:
            raise InputError(
                f"the message has {len(rows):,} rows; with its headers and copied fields, "
                f"the limit is {MAX_MESSAGE_BYTES // each:,}"
            )

        def keeping(chosen: slice) -> Any:
            kept, old = put_rows(rows[chosen]), inner.get("old")
            # Canal lists what each row was before, in the same order.
            is_paired = isinstance(old, list) and len(old) == len(rows) and path != "old"
            return kept | {"old": old[chosen]} if is_paired else kept

        @cache
        def can_copy() -> bool:
            return len(rows) * _size(put(keeping(slice(0)))) <= MAX_MESSAGE_BYTES

        def alone(number: int) -> Any:
            return put(keeping(slice(number, number + 1))) if can_copy() else None

        if self._rows_field:
            return Contents([self._row(row, shared) for row in rows], True, alone)
        return Contents([self._outcome(put_rows([row])) for row in rows], True, alone)

    def _without_schema(self, message: dict[str, Any]) -> tuple[Any, _Put]:
        """Kafka Connect's JSON converter wraps each message, unless it is told not to."""
        is_wrapped = message.keys() == {"schema", "payload"}
        if is_wrapped and not (self._rows_field or self._body).startswith("payload"):
            payload = message["payload"]
            if payload is None or isinstance(payload, dict):
                return payload, lambda new: message | {"payload": new}
        return message, lambda new: new

    def _unwrapped(self, message: dict[str, Any]) -> Outcome:
        outcome = self._outcome(message)
        if isinstance(outcome, InputError) and not self._path:
            for name in ("data", "after"):
                if message.get(name) and isinstance(message[name], dict | list):
                    return InputError(f"{outcome}; for a change event, set --rows-field {name}")
        second = self._body.replace(".0.", ".1.", 1)
        if isinstance(outcome, Document) and second != self._body and pick(message, second):
            outcome.unread = second
        return outcome

    def _row(self, row: Any, shared: dict[str, Any] | None) -> Outcome:
        with suppress(InputError):
            row = _parsed(row)
        outcome = self._outcome(row)
        if shared and isinstance(outcome, Document):
            outcome.copied = shared | (outcome.copied or {})
        return outcome

    def _outcome(self, record: Any) -> Outcome:
        # Debezium's flattened events mark a delete so, which the quick path can't see.
        if isinstance(record, dict) and "__deleted" in record:
            self._is_flat = False
            if record["__deleted"] in ("true", True):
                return "delete"
        try:
            document = self._decoder.document(record)
        except InputError as error:
            return error
        return "unchanged" if document.text == _UNCHANGED else document


def _skipped_event(message: Mapping[str, Any], path: str) -> Skip | None:
    """Know an event by where its rows are: Canal's and Maxwell's in data, Debezium's in after."""
    steps = path.split(".")
    for depth, step in enumerate(steps):
        if judge := _EVENTS.get(step):
            event = _locate(message, ".".join(steps[:depth]))[0] if depth else message
            if isinstance(event, dict):
                return judge(event)
            return "null" if event is None and "schema" in message else None
    return None


def _canal(event: Mapping[str, Any]) -> Skip | None:
    kind = kind.upper() if isinstance(kind := event.get("type"), str) else ""
    if event.get("isDdl") is True or kind.startswith(("TABLE-", "DATABASE-")):
        return "schema_change"
    if kind == "DELETE":
        return "delete"
    is_notice = "database" in event and kind not in ("", "INSERT", "UPDATE")
    return "no_rows" if is_notice and not event.get("data") else None


def _debezium(event: Mapping[str, Any]) -> Skip | None:
    if event.get("op") in ("d", "t"):
        return "delete"
    if event.get("after") is not None:
        return None
    if "ddl" in event or "tableChanges" in event:
        return "schema_change"
    is_heartbeat = event.keys() == {"ts_ms"}
    is_notice = event.get("op") == "m" or event.get("status") in ("BEGIN", "END")
    return "no_rows" if is_heartbeat or is_notice else None


_EVENTS = frozendict(data=_canal, after=_debezium)


def _locate(holder: Any, path: str | None) -> tuple[Any, _Put]:
    """Return what is at a path, and a function that copies `holder` with something else there."""
    value = _parsed(holder)

    def spelled(new: Any) -> Any:
        return new if value is holder else msgspec.json.encode(new).decode()

    if path is None:
        return value, spelled
    step, dot, rest = path.partition(".")
    if isinstance(value, dict):
        step, dot = (path, "") if path in value else (step, dot)
        found, put = _locate(value.get(step), rest if dot else None)
        return found, lambda new: spelled(value | {step: put(new)})
    if isinstance(value, list) and step.isdecimal() and (at := int(step)) < len(value):
        found, put = _locate(value[at], rest if dot else None)
        return found, lambda new: spelled([*value[:at], put(new), *value[at + 1 :]])
    return None, spelled


def _parsed(value: Any) -> Any:
    return parse_json(value) if isinstance(value, str) and OPENS_JSON.match(value) else value


def _size(value: Any) -> int:
    try:
        return len(msgspec.json.encode(value, enc_hook=str))
    except RecursionError:
        return MAX_MESSAGE_BYTES
