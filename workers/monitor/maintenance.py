"""The monitor's upkeep of the registry: restoring, backing up, and publishing IDF epochs."""

import logging
from dataclasses import dataclass

from textcls.errors import TextclsError
from textcls.model.fitted import Model
from textcls.model.idf_guard import Refused, guarded_idf
from textcls.terminal.settings import setting
from workers.runtime.background import Background
from workers.store.connection import reaching
from workers.store.deployment import StoredModel
from workers.store.heartbeats import beat_as_monitor, live_workers
from workers.store.reloader import Reloader
from workers.store.stream import Stream, StreamCounts

log = logging.getLogger(__name__)

UPKEEP_SECONDS = 2.0


@dataclass(frozen=True)
class IdfSettings:
    idf_interval: float = setting(300.0, "Least seconds between two IDF epochs.", min=0.1)
    idf_min_documents: int = setting(1000, "New documents that an IDF epoch needs.", min=1)
    idf_half_life: float = setting(86_400.0, "Seconds in which the stream's counts halve.", min=1)


class Maintenance(Background):
    """Any number may run at once."""

    def __init__(self, reloader: Reloader, settings: IdfSettings) -> None:
        super().__init__("maintenance", min(UPKEEP_SECONDS, settings.idf_interval))
        self._reloader, self._registry, self._settings = reloader, reloader.registry, settings
        self._problem: str | None = None

    def step(self) -> None:
        try:
            self._maintain()
            self._problem = None
        except TextclsError as error:
            if str(error) != self._problem:
                log.warning("upkeep failed: %s", error)
            self._problem = str(error)

    def _maintain(self) -> None:
        deployment = self._registry.restore()
        beat_as_monitor(self._registry)
        live_workers(self._registry)  # forgets those that died
        if deployment is None:
            return
        self._registry.back_up(deployment)
        serving = self._reloader.current()
        if serving is None or serving.active.model.version != deployment.active:
            return
        model = serving.active.model
        stream = Stream(self._registry, model).fold(self._settings.idf_half_life)
        if stream and self._take_turn(model, deployment.models[model.version], stream):
            self._advance(model, stream)

    def _take_turn(self, model: Model, stored: StoredModel, stream: StreamCounts) -> bool:
        """Say whether an epoch is due. Of several monitors, one hears yes."""
        counted = (stored.refusal or stored.epochs[-1]).documents
        # A smaller number means that the counts were lost and began again.
        new = stream.documents - (counted if counted <= stream.documents else 0)
        if stored.pinned is not None or new < self._settings.idf_min_documents:
            return False
        redis, key = self._registry.redis, self._registry.key("stream", model.version, "turn")
        with reaching(redis):
            return bool(redis.set(key, 1, nx=True, px=int(self._settings.idf_interval * 1000)))

    def _advance(self, model: Model, stream: StreamCounts) -> None:
        version, documents = model.version, stream.documents
        result = guarded_idf(model, stream.statistics)
        if isinstance(result, Refused):
            self._registry.refuse_epoch(version, documents, result.reason)
            log.warning("IDF epoch refused", extra={"model": version, "reason": result.reason})
        else:
            epoch = self._registry.add_epoch(
                version, result.idf, documents=documents, step=result.step, changed=result.changed
            )
            details = {"model": version, "epoch": epoch, "step": result.step}
            log.info("IDF epoch published", extra=details)
