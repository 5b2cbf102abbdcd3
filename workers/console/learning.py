"""The learner in the console: what it reports, and people's rulings on the labels that it holds."""

import logging
from typing import Any, Literal

import msgspec
from starlette.exceptions import HTTPException

from workers.messages.tasks import task_field
from workers.monitor.service import Monitor
from workers.store.learning import LearningStore
from workers.store.registry import Registry

log = logging.getLogger(__name__)

_DECISIONS = 10


class Ruling(msgspec.Struct):
    task: str
    label: str
    action: Literal["accept", "map", "ignore"]
    target: str = ""


def describe_learner(registry: Registry) -> dict[str, Any] | None:
    store = LearningStore(registry)
    if (state := store.read()) is None:
        return None
    return msgspec.structs.asdict(state) | {
        "running": store.is_running(),
        "decisions": state.decisions[:_DECISIONS],
        "classes": sorted({*state.classes, *accepted_classes(registry)}),
    }


def accepted_classes(registry: Registry) -> list[str]:
    return [label for label, to in LearningStore(registry).rulings().items() if label == to]


def rule(monitor: Monitor, editor: str, ruling: Ruling) -> dict[str, Any]:
    if (task := monitor.tasks.current.get(ruling.task)) is None:
        raise HTTPException(400, "There is no such task.")
    store = LearningStore(task.reloader.registry)
    match ruling.action:
        case "accept":
            store.accept(ruling.label)
        case "map":
            store.map(ruling.label, ruling.target)
        case "ignore":
            store.ignore(ruling.label)
    details = {"editor": editor, "action": ruling.action} | task_field(ruling.task)
    log.info("a held label was ruled on", extra=details)
    return {}
