"""Tasks: further models that are served beside the main one.

Each task has a registry of its own, so all that holds for the main model holds for it. The main
task's record lists the others. A task that is removed and published again gets a new id, so no
copy of its old state comes back.
"""

import logging
import re
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from itertools import batched

from textcls.errors import ConfigError, TextclsError
from textcls.model.fitted import Model
from workers.messages.tasks import MAIN, TASK_NAME
from workers.runtime.background import Background
from workers.store.connection import reaching
from workers.store.deployment import Deployment, Mode, RegistryError
from workers.store.registry import Registry

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.2
# By then no batch of a removed task is still on its way to Redis.
_ERASE_SECONDS = 3.0


def task_registries(main: Registry, deployment: Deployment | None) -> dict[str, Registry]:
    """Return the registry of each task in the main task's record, the main one first."""
    listed = sorted(deployment.tasks.items()) if deployment else []
    return {MAIN: main} | {name: main.of_task(name, id_) for name, id_ in listed}


def find_task(main: Registry, name: str) -> Registry:
    if name == MAIN:
        return main
    deployment = main.require_deployment()
    return main.of_task(name, deployment.find_task(name))


def publish_task(
    main: Registry, name: str, model: Model, mode: Mode | None = None, percent: float = 100
) -> Deployment:
    """Publish a new task's first model. Workers hear of the task only once the model is stored."""
    if not re.fullmatch(TASK_NAME, name):
        raise ConfigError(f"{name!r} can't name a task: use up to 40 letters, digits, '_' and '-'")
    if main.restore() is None:
        raise RegistryError("a task is served beside the main model: publish one without --task")
    id_ = uuid.uuid4().hex[:8]
    deployment = main.of_task(name, id_).publish(model, mode, percent)
    main.change(lambda record, _: record.add_task(name, id_))
    return deployment


def remove_task(main: Registry, name: str) -> None:
    if name == MAIN:
        raise RegistryError("the main task can't be removed: publish another model in its place")
    registry = find_task(main, name)
    main.change(lambda record, _: record.remove_task(name))
    _erase(registry)


def _erase(registry: Registry) -> None:
    redis = registry.redis
    with reaching(redis):
        for keys in batched(redis.scan_iter(registry.key("*"), 1000), 1000, strict=False):
            redis.unlink(*keys)


class PerTask[T: AbstractContextManager[object]](Background):
    """Keeps a `T` open for each task, as tasks come and go. `current` has the main one first."""

    def __init__(self, main: Registry, make: Callable[[Registry], T]) -> None:
        super().__init__("task list", _POLL_SECONDS)
        self.main = make(main)
        self.current = frozendict({MAIN: self.main})
        self._registry, self._make = main, make
        self._known: Deployment | None = None
        self._lock = threading.Lock()
        self._to_erase: list[tuple[float, Registry]] = []

    def start(self) -> None:
        self.main.__enter__()
        super().start()

    def close(self) -> None:
        super().close()
        # Together, since each may wait for a frozen Redis.
        closers = [
            threading.Thread(target=each.__exit__, args=(None, None, None))
            for each in self.current.values()
        ]
        for closer in closers:
            closer.start()
        for closer in closers:
            closer.join()

    def step(self) -> None:
        # The main task's reloader reports an outage.
        with suppress(TextclsError):
            self.refresh()
            while self._to_erase and self._to_erase[0][0] < time.monotonic():
                _erase(self._to_erase[0][1])
                del self._to_erase[0]

    def refresh(self) -> frozendict[str, T]:
        """Return the tasks as of now. A Redis that has lost its data removes none."""
        with self._lock:
            wanted, known = self._registry.deployment(), self._known
            if wanted is None or (known and known.follows(wanted)):
                return self.current
            before, self._known = known.tasks if known else {}, wanted
            for name, id_ in before.items() - wanted.tasks.items():
                leaving = self.current[name]
                self.current = frozendict({n: t for n, t in self.current.items() if n != name})
                leaving.__exit__(None, None, None)
                log.info("task removed", extra={"task": name})
                # This process may have written since the command erased the task.
                if f"{name}.{id_}" in wanted.removed_tasks:
                    due = time.monotonic() + _ERASE_SECONDS
                    self._to_erase.append((due, self._registry.of_task(name, id_)))
            for name, id_ in sorted(wanted.tasks.items() - before.items()):
                (opened := self._make(self._registry.of_task(name, id_))).__enter__()
                self.current |= {name: opened}
            return self.current
