"""What the commands that work on one namespace's models all take."""

from dataclasses import dataclass

from workers.runtime.settings import Names
from workers.store.registry import Registry, RegistrySettings, open_registry


@dataclass(frozen=True)
class Store:
    names: Names
    settings: RegistrySettings

    def open(self) -> Registry:
        return open_registry(self.settings, self.names.namespace)
