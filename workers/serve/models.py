"""Where the models come from: the registry, as a worker's do, or one file."""

import logging
from collections import Counter
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from textcls.errors import TextclsError
from textcls.model.file import read_model
from workers.messages.tasks import MAIN
from workers.runtime.background import Background
from workers.runtime.memory import release_freed_memory
from workers.scoring.metrics import Follower
from workers.scoring.task import WorkerTask, has_models
from workers.store.registry import Registry
from workers.store.reloader import Served, Serving, describe_failure
from workers.store.tasks import PerTask

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.5


class Published(PerTask[WorkerTask]):
    def __init__(self, registry: Registry) -> None:
        super().__init__(registry, partial(WorkerTask, over_http=True))
        self.is_loaded = False

    @property
    def followers(self) -> Mapping[str, Follower]:
        return {name: task.reloader for name, task in self.current.items()}

    def step(self) -> None:
        super().step()
        self.is_loaded = self.is_loaded or has_models(self)


class ModelFile(Background):
    """Loads the file again when it changes. If that fails, the old model keeps serving."""

    is_loaded = True

    def __init__(self, path: Path) -> None:
        super().__init__("reloader", _POLL_SECONDS)
        self.problem: str | None = None
        self.reloads = Counter(loaded=0, failed=0)
        self.followers: Mapping[str, Follower] = {MAIN: self}
        self._path = path
        self._seen = self._look()
        self._serving = self._load()

    def current(self) -> Serving:
        return self._serving

    def step(self) -> None:
        if (found := self._look()) == self._seen:
            return
        self._seen = found
        try:
            self._serving, self.problem = self._load(), None
        except (TextclsError, OSError, MemoryError) as error:
            self.reloads["failed"] += 1
            self.problem = describe_failure(error, f"load {self._path}")
            log.warning(self.problem)
        release_freed_memory()

    def _look(self) -> tuple[int, int, int] | None:
        try:
            status = self._path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_ctime_ns, status.st_size

    def _load(self) -> Serving:
        model = read_model(self._path).for_serving()
        model.warm_up()
        self.reloads["loaded"] += 1
        log.info("model loaded", extra={"model": model.version})
        return Serving(Served(model, 0, model.idf))


Models = Published | ModelFile
