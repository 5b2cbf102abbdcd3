"""One serving process, with its background threads."""

import gc
import logging
import threading
import time
from contextlib import nullcontext
from pathlib import Path

from prometheus_client import CollectorRegistry, ProcessCollector

from textcls.errors import TextclsError
from workers.messages.tasks import MAIN
from workers.runtime.endpoints import Health
from workers.runtime.http import serve
from workers.serve.answering import Answerer
from workers.serve.api import Api
from workers.serve.metrics import ServeMetrics
from workers.serve.models import ModelFile, Models, Published
from workers.serve.outbox import Outbox
from workers.serve.protocol import Protocol
from workers.serve.settings import ServeSettings
from workers.store.registry import open_registry

log = logging.getLogger(__name__)

_UVICORN = frozendict(
    http=Protocol,
    loop="uvloop",
    ws="none",
    access_log=False,
    server_header=False,
    headers=[],  # those that guard a web page
    # Longer than a load balancer's usual minute, or it may send on a connection that is closing.
    timeout_keep_alive=75,
    # On SIGTERM, a second for clients to hear of it, then time for the requests in hand. With
    # Kafka's timeout, that fits in the 30 s before a SIGKILL.
    timeout_lame_duck=1,
    timeout_graceful_shutdown=10,
)


class Server:
    def __init__(self, settings: ServeSettings, model: Path | None, stop: threading.Event) -> None:
        self._settings, self._stop = settings, stop
        self._models: Models = (
            ModelFile(model)
            if model
            else Published(open_registry(settings.registry, settings.names.namespace))
        )
        self._outbox = Outbox(settings.kafka, settings.names) if settings.to_kafka else None

    def health(self) -> Health:
        """An outage of Redis or Kafka stops no answer, so it leaves the server ready."""
        problem = self._models.followers[MAIN].problem
        if self._stop.is_set():
            return Health(True, False, "stopping")
        if not self._models.is_loaded:
            return Health(True, False, problem or "loading the model")
        return Health(True, True, problem or (self._outbox and self._outbox.problem) or "serving")

    def run(self) -> None:
        """Return once stopped, with the requests in hand answered."""
        models, outbox, http = self._models, self._outbox, self._settings.http
        answerer = Answerer(self._settings, models, outbox)
        metrics = CollectorRegistry()
        metrics.register(ServeMetrics(answerer, models, outbox))
        ProcessCollector(registry=metrics)
        api = Api(self._settings, answerer, metrics, self.health)
        with (
            models,
            outbox or nullcontext(),
            serve(api, http.host, http.port, **_UVICORN) as port,
        ):
            host = f"[{http.host}]" if ":" in http.host else http.host
            log.info("serving labels", extra={"url": f"http://{host}:{port}/classify"})
            self._wait_for_servers()
            # Each collection would walk the libraries' objects again, and pause every request.
            gc.freeze()
            self._stop.wait()
        log.info("stopped")

    def _wait_for_servers(self) -> None:
        """Give up only on a server that has never answered: its address is likely wrong."""
        models, outbox = self._models, self._outbox
        deadline = time.monotonic() + self._settings.startup.startup_timeout
        while not self._stop.wait(0.05):
            failures = []
            if isinstance(models, Published) and not (reloader := models.main.reloader).has_tried:
                is_trying = reloader.redis_up or reloader.problem == "waiting for Redis"
                failures.append(None if is_trying else reloader.problem)
            if outbox and not outbox.has_connected:
                failures.append(outbox.problem)
            if not failures:
                return
            if any(failures) and time.monotonic() > deadline:
                raise TextclsError("; ".join(filter(None, failures)))
