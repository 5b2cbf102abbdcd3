"""What a worker, or `serve`, runs for each task."""

from typing import Self

from textcls.errors import TextclsError
from workers.scoring.reporter import Reporter
from workers.store.registry import Registry
from workers.store.reloader import Reloader
from workers.store.tasks import PerTask


class WorkerTask:
    """Has threads of its own, so that one task's slow or failed load holds up no other."""

    def __init__(self, registry: Registry, *, over_http: bool = False) -> None:
        self.reloader = Reloader(registry)
        self.reporter = Reporter(self.reloader, over_http=over_http)

    def __enter__(self) -> Self:
        self.reloader.start()
        self.reporter.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.reporter.close()
        self.reloader.close()


def has_models(tasks: PerTask[WorkerTask]) -> bool:
    """The first labels must not lack a task's answer, unless its model can't be loaded."""
    try:
        known = tasks.refresh().values() if tasks.main.reloader.current() else ()
    except TextclsError:
        known = tasks.current.values()
    return bool(known) and all(task.reloader.has_tried for task in known)
