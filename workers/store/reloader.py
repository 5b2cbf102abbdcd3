"""Follow the registry in the background, so that a worker never waits for Redis or a model."""

import logging
import math
import time
from collections import Counter
from dataclasses import dataclass, replace

from textcls.errors import TextclsError
from textcls.kernels.arrays import F32
from textcls.model.fitted import Model
from workers.messages.tasks import task_field
from workers.runtime.background import Background
from workers.runtime.memory import release_freed_memory
from workers.store.connection import StoreError
from workers.store.deployment import Deployment, Mode, epoch_name, model_name
from workers.store.packing import pack_idf
from workers.store.registry import NO_MODEL, Registry

log = logging.getLogger(__name__)

POLL_SECONDS = 0.1
RETRY_SECONDS = 10.0
# By then the last batches have let go of a replaced model.
_RELEASE_SECONDS = 0.4


@dataclass(frozen=True, slots=True)
class Served:
    model: Model
    epoch: int
    idf: F32
    file: memoryview | None = None  # to put back if Redis loses it


@dataclass(frozen=True, slots=True)
class Serving:
    """All that scores a batch. Take one for each batch, and no batch sees two versions."""

    active: Served
    candidate: Served | None = None
    mode: Mode | None = None
    percent: float = 0.0


def describe_failure(error: Exception, action: str) -> str:
    if isinstance(error, TextclsError):
        return str(error)
    # No document passes through this thread, so the error can't quote one.
    cause = (
        "out of memory" if isinstance(error, MemoryError) else f"{type(error).__name__}: {error}"
    )
    return f"can't {action}: {cause[:300]}"


class Reloader(Background):
    """`problem` says why it serves nothing, or something other than what was asked for."""

    def __init__(self, registry: Registry) -> None:
        super().__init__("reloader", POLL_SECONDS)
        self.registry = registry
        self.redis_up = False
        self.has_tried = False  # to load what is published, with Redis answering
        self.problem: str | None = "waiting for Redis"
        self.reloads = Counter(loaded=0, failed=0)
        self._serving: Serving | None = None
        self._known: Deployment | None = None
        self._failures: list[str] = []
        self._retry_at = 0.0
        self._release_at = math.inf

    def current(self) -> Serving | None:
        return self._serving

    def step(self) -> None:
        if time.monotonic() > self._release_at:
            self._release_at = math.inf
            release_freed_memory()
        try:
            self._follow()
            self.redis_up = True
            problem = "; ".join(self._failures) or (None if self._serving else NO_MODEL)
        except Exception as error:
            self.redis_up = not isinstance(error, StoreError)
            problem = describe_failure(error, "follow the published models")
        if problem and problem != self.problem:
            log.warning(problem, extra=task_field(self.registry.task))
        self.problem = problem
        self.has_tried |= self.redis_up

    def _follow(self) -> None:
        wanted, known = self.registry.deployment(), self._known
        retry = self._failures and time.monotonic() > self._retry_at
        if wanted is not None and wanted == known and not retry:
            return
        wanted = self.registry.restore(known, self._held_file)
        if wanted is None:
            return
        self.redis_up = True
        failures: list[str] = []
        serving = self._assemble(wanted, failures)
        # After a slow load, the operator may have rolled back already.
        latest = self.registry.deployment() or wanted
        if self._serving and self._serving.active.model.version == latest.active != wanted.active:
            return
        self._serving, self._known, self._failures = serving, wanted, failures
        self._retry_at = time.monotonic() + RETRY_SECONDS

    def _assemble(self, wanted: Deployment, failures: list[str]) -> Serving | None:
        active = self._load(wanted, wanted.active, failures)
        if active is None:
            # The old model keeps serving, and a worker that has none joins those that do.
            if self._serving:
                return Serving(self._serving.active)
            previous = self._load(wanted, wanted.previous, failures)
            return Serving(previous) if previous else None
        if candidate := self._load(wanted, wanted.candidate, failures):
            return Serving(active, candidate, wanted.mode, wanted.percent)
        return Serving(active)

    def _load(self, wanted: Deployment, version: str | None, failures: list[str]) -> Served | None:
        if version is None:
            return None
        epoch = wanted.models[version].epoch
        served = next((s for s in self._held() if s.model.version == version), None)
        try:
            if served is None:
                file = self.registry.model_file(version)
                model = self.registry.load_model(version, file).for_serving()
                model.warm_up()
                _ = model.extractor.reads_like  # hashed here, and not in the first batch
                # The file holds epoch 0 too, which serves if Redis's epoch turns out damaged.
                served = Served(model, 0, model.idf, file)
                self.reloads["loaded"] += 1
                self._release_at = min(self._release_at, time.monotonic() + _RELEASE_SECONDS)
                log.info("model loaded", extra={"model": version} | task_field(self.registry.task))
            elif served.epoch == epoch:
                return served
            return replace(served, epoch=epoch, idf=self.registry.load_idf(served.model, epoch))
        except StoreError:
            raise
        except Exception as error:
            self.reloads["failed"] += 1
            failures.append(describe_failure(error, f"load model {version}"))
            return served

    def _held(self) -> list[Served]:
        serving = self._serving
        return [s for s in (serving.active, serving.candidate) if s] if serving else []

    def _held_file(self, name: str) -> bytes | memoryview | None:
        for served in self._held():
            model = served.model
            if name == model_name(model.version):
                return served.file
            for epoch, idf in ((0, model.idf), (served.epoch, served.idf)):
                if name == epoch_name(model.version, epoch):
                    return pack_idf(idf)
        return None
