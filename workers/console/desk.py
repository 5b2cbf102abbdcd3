"""The review desk's requests. A page reports what its editor did, and gets the items to show."""

from collections import ChainMap, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct
from starlette.exceptions import HTTPException

from textcls.documents import Id
from textcls.errors import InputError
from workers.console.courier import Courier
from workers.console.learning import accepted_classes
from workers.console.opinions import active_model, opinion
from workers.console.queue import Item, ReviewQueue, item_key
from workers.messages.feedback import decode_feedback
from workers.messages.tasks import MAIN, task_field
from workers.monitor.service import Monitor
from workers.runtime.settings import KafkaSettings
from workers.store.desk import Answer, DeskStore, Seat, Skip, Undo
from workers.store.reloader import Served

Name = Annotated[str, Meta(min_length=1, max_length=64)]
_MOST_FEEDBACK_BYTES = 100_000  # a record that the broker refuses would hold up those behind it


class Ticket(Struct, omit_defaults=True):
    """What feedback repeats of an item. A page keeps it as text: JavaScript rounds long ids."""

    id: Id
    model: str
    predicted: Any
    review: str | None
    topic: str | None = None


class Action(Struct):
    kind: Literal["answer", "skip", "undo"]
    receipt: Name
    task: str
    ticket: str
    label: str | list[str] | None = None
    undoes: Name | None = None


class Visit(Struct):
    """`editor` and `namespace` are as the page was told, so that no answer goes to another."""

    editor: str
    namespace: str
    page: Name
    task: str = MAIN
    actions: list[Action] = []
    keep: Annotated[list[Name], Meta(max_length=100)] = []
    classes_of: str | None = None  # the model whose classes the page has


class Desk:
    def __init__(self, kafka: KafkaSettings, monitor: Monitor) -> None:
        self._tasks, self._namespace = monitor.tasks, monitor.names.namespace
        self._queue = ReviewQueue(kafka, monitor.names, self._active)
        self._courier = Courier(kafka, monitor.names.feedback, self._stores)

    @contextmanager
    def running(self) -> Iterator[None]:
        with self._queue, self._courier:
            yield

    def session(self, editor: str, _: dict[str, Any]) -> dict[str, Any]:
        return {"editor": editor, "namespace": self._namespace}

    def visit(self, editor: str, visit: Visit) -> dict[str, Any]:
        if (visit.editor, visit.namespace) != (editor, self._namespace):
            raise HTTPException(409, "The login or the deployment has changed.")
        self._queue.want()
        seat, tasks = Seat(editor, visit.page), self._tasks.refresh()
        task = visit.task if visit.task in tasks else MAIN
        # Without a model, Redis may have lost the list of tasks too. The page will ask again.
        served = active_model(tasks[task].reloader)
        unsent, refused = self._record(seat, visit.actions)
        ranked = self._queue.lanes
        lanes = (ranked or {}).get(task, [])
        keep = visit.keep if task == visit.task else []
        registry = tasks[task].reloader.registry
        hand = DeskStore(registry).deal(seat, keep, list(map(list, lanes)))
        self._queue.settle(task, hand.answered.difference(keep))
        items, model = ChainMap(*lanes), served.model
        return {
            "task": task,
            "tasks": list(tasks),
            "model": model.version,
            "classes": None if visit.classes_of == model.version else model.classes,
            "accepted": accepted_classes(registry),
            "unsent": unsent,
            "refused": refused,
            "items": [_describe(key, items[key], served) for key in hand.items if key not in keep],
            "lost": [key for key in keep if key not in hand.items],
            "answered": hand.answered.intersection(keep),
            "waiting": None if ranked is None else hand.waiting,
            "reading_problem": self._queue.problem,
            "sending_problem": self._courier.problem if unsent else None,
        }

    def _record(self, seat: Seat, actions: list[Action]) -> tuple[set[str], dict[str, str]]:
        """Return the receipts of answers that are not in Kafka yet, and of actions refused."""
        tasks, refused = self._tasks.current, {}
        by_task: defaultdict[str, list[Answer | Skip | Undo]] = defaultdict(list)
        for action in actions:
            try:
                if action.task not in tasks:
                    raise InputError("its task is no longer served")
                by_task[action.task].append(_checked(action, seat.editor))
            except (InputError, msgspec.DecodeError) as error:
                refused[action.receipt] = str(error)
        unsent: set[str] = set()
        for task, checked in by_task.items():
            unsent |= DeskStore(tasks[task].reloader.registry).record(seat, checked)
        return unsent.intersection(action.receipt for action in actions), refused

    def _active(self, task: str) -> Served | None:
        found = self._tasks.current.get(task)
        serving = found.reloader.current() if found else None
        return serving.active if serving else None

    def _stores(self) -> list[DeskStore]:
        return [DeskStore(task.reloader.registry) for task in self._tasks.current.values()]


def _checked(action: Action, editor: str) -> Answer | Skip | Undo:
    ticket = msgspec.json.decode(action.ticket, type=Ticket)
    item = item_key(ticket.id, ticket.topic)
    if action.kind == "skip":
        return Skip(item)
    if action.kind == "undo":
        return Undo(item, action.undoes or action.receipt)
    fields = {"id": ticket.id, "label": action.label} | msgspec.to_builtins(ticket)
    feedback = msgspec.json.encode(fields | task_field(action.task) | {"editor": editor})
    if len(feedback) > _MOST_FEEDBACK_BYTES:
        raise InputError(f"its feedback would be over {_MOST_FEEDBACK_BYTES:,} bytes")
    decode_feedback(feedback, 0)
    return Answer(item, action.receipt, str(ticket.id), feedback.decode())


def _describe(key: str, item: Item, served: Served) -> dict[str, Any]:
    message = item.message
    assert message.id is not None
    ticket = Ticket(message.id, message.model, message.predicted, message.review, message.topic)
    return {
        "key": key,
        "ticket": msgspec.json.encode(ticket).decode(),
        "id": str(message.id),
        "review": message.review,
        "title": message.title,
        "text": message.text,
        "opinion": opinion(served, item.document),
    }
