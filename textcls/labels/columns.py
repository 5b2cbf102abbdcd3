"""Label messages as the columns of a table."""

from collections.abc import Sequence
from itertools import chain
from operator import attrgetter
from typing import Any

import msgspec

from textcls.inputs.columns import find_name
from textcls.labels.building import LabelSettings
from textcls.labels.message import LabelMessage
lazy from textcls.model.fitted import Model

_ALWAYS = ("id", "label", "confidence", "reason", "known", "truncated", "truth", "model")


class LabelColumns:
    """The message's own fields, and then a column for each that was copied from the input."""

    def __init__(self, model: Model, settings: LabelSettings, copied: Sequence[str]) -> None:
        asked_for = {"top_labels": settings.top_labels, "terms": settings.top_terms}
        asked_for |= {"labels": 1} if model.multi_label else {}
        asked_for |= {"rule": 1} if model.rules else {}
        self.own = [*_ALWAYS, *(name for name, count in asked_for.items() if count)]
        # Warehouses ignore the case of a column's name.
        taken = {*_ALWAYS, *asked_for}
        self._copied = {f"input_{n}" if n.lower() in taken else n: n for n in copied}
        self.names = [*self.own, *self._copied]

    def of(self, messages: Sequence[LabelMessage]) -> dict[str, list[Any]]:
        columns = {name: list(map(attrgetter(name), messages)) for name in self.own}
        fields = [message.fields or {} for message in messages] if self._copied else []
        keys = [*dict.fromkeys(chain.from_iterable(fields))]
        for column, name in self._copied.items():
            key = find_name(name, keys) or name  # as the input spells it
            columns[column] = [each.get(key) for each in fields]
        return columns


def as_text(value: object) -> str:
    """Spell a value as JSON does, but without quotes around a string, a time or a decimal."""
    plain = value if isinstance(value, str) else msgspec.to_builtins(value)
    return plain if isinstance(plain, str) else msgspec.json.encode(plain).decode()
