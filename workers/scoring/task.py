"""What a worker runs for each task."""

from typing import Self

from workers.scoring.reporter import Reporter
from workers.store.registry import Registry
from workers.store.reloader import Reloader


class WorkerTask:
    """Has threads of its own, so that one task's slow or failed load holds up no other."""

    def __init__(self, registry: Registry) -> None:
        self.reloader = Reloader(registry)
        self.reporter = Reporter(self.reloader)

    def __enter__(self) -> Self:
        self.reloader.start()
        self.reporter.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.reporter.close()
        self.reloader.close()
