"""What the commands that work on one namespace's models all take."""

from dataclasses import dataclass

from textcls.terminal.settings import setting
from workers.messages.tasks import MAIN
from workers.runtime.settings import Names
from workers.store.registry import Registry, RegistrySettings, open_registry
from workers.store.tasks import find_task


@dataclass(frozen=True)
class Store:
    names: Names
    settings: RegistrySettings

    def open(self) -> Registry:
        return open_registry(self.settings, self.names.namespace)


@dataclass(frozen=True)
class TaskStore(Store):
    # No variable: one that was left set would publish over the wrong model.
    task: str = setting(MAIN, "The task, where a worker serves several models.", envvar=None)

    def open_task(self) -> Registry:
        return find_task(self.open(), self.task)
