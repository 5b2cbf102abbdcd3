"""Copies of documents for the topics that their classes are routed to."""

import logging
from collections.abc import Mapping

from textcls.documents import lineage
from textcls.errors import quote_all
from textcls.labels.message import LabelMessage
from textcls.model.fitted import Model
from workers.messages.dead_letters import ONLY_ROW
from workers.messages.records import Batch, Record

_ANY_OTHER = "*"
_LABEL, _MESSAGE = "textcls.label", "textcls.message"

log = logging.getLogger(__name__)


class Router:
    def __init__(self, topic_by_class: Mapping[str, str]) -> None:
        self._routes = topic_by_class
        self._checked = ""

    def check(self, model: Model) -> None:
        """Warn once of routes that the model can never take."""
        if model.version != self._checked:
            self._checked = model.version
            known = {name for label in model.labels for name in lineage(label, model.hierarchy)}
            if unknown := [name for name in self._routes if name not in {*known, _ANY_OTHER}]:
                log.warning("--routes names %s, which the model lacks", quote_all(unknown))

    def topics(self, message: LabelMessage, separator: str | None) -> dict[str, str | None]:
        """Return each topic that gets the document, with the likeliest label that leads there."""
        labels = [score.label for score in message.labels] if message.labels else [message.label]
        found: dict[str, str | None] = {}
        for label in labels:
            choices = (*reversed(lineage(label, separator) if label else ()), _ANY_OTHER)
            if topic := next(filter(None, map(self._routes.get, choices)), None):
                found.setdefault(topic, label)
        return found


def routed(batch: Batch, index: int, label: str | None, message: bytes) -> Record | None:
    """Return the document as it came, with its label in headers. None if it can't be copied."""
    if (value := batch.own_value(index)) is None:
        return None
    kept = [h for h in batch.headers[index] or () if h[0] not in (_LABEL, _MESSAGE, ONLY_ROW)]
    added = [(_LABEL, (label or "").encode()), (_MESSAGE, message)]
    return Record(batch.keys[index], value, [*kept, *added])
