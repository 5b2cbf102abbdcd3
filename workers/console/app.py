"""The console's HTTP interface. Nothing here changes any state."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from textcls.errors import ConfigError, InputError
from textcls.explain.explanations import explain
from textcls.inputs.messages import DocumentDecoder
from textcls.terminal.settings import setting
from workers.console.state import describe
from workers.messages.tasks import MAIN
from workers.monitor.quality import SAMPLES
from workers.monitor.service import Monitor
from workers.runtime.http import guarded, json_body, json_response, serve
from workers.store.reloader import Reloader
from workers.store.windows import WINDOWS

CONSOLE_PORT = 8080

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ConsoleSettings:
    console: bool = setting(True, "Serve the console.")
    console_host: str = setting("127.0.0.1", "The console's address. It has no login.")
    console_port: int | None = setting(
        None, "The console's port: 8080, or any if that is taken; 0 for any.", min=0, max=65535
    )
    console_name: str | None = setting(
        None, "A host name by which the console is reached, other than localhost."
    )


@dataclass(frozen=True)
class Console:
    monitor: Monitor

    def state(self, request: Request) -> Response:
        query, monitor = request.query_params, self.monitor
        window, sample = query.get("window") or "5m", query.get("sample") or "all"
        if window not in WINDOWS or sample not in SAMPLES:
            choices = f"The window is one of {', '.join(WINDOWS)}; the sample is all or audit."
            raise HTTPException(400, choices)
        # A page may still ask for a task that was removed.
        tasks = monitor.tasks.current
        task = name if (name := query.get("task", MAIN)) in tasks else MAIN
        snapshot = tasks[task].observer.snapshot
        lags = monitor.lag.lags.get(monitor.names.worker_group)
        servers = {
            "namespace": monitor.names.namespace,
            "kafka_up": monitor.lag.problem is None,
            "redis_up": monitor.observer.snapshot is not None,
            "task": task,
            "tasks": list(tasks),
            "lag": sum(lag.waiting for lag in lags.values()) if lags else None,
        }
        return json_response(servers | describe(snapshot, window, sample, query.get("model")))

    async def explain(self, request: Request) -> Response:
        task = self.monitor.tasks.current.get(request.query_params.get("task") or MAIN)
        if task is None:
            raise HTTPException(404, "There is no such task.")
        body = await json_body(request)
        return json_response(await run_in_threadpool(self._explain, task.reloader, body))

    def _explain(self, reloader: Reloader, body: bytes) -> dict[str, Any]:
        if (serving := reloader.current()) is None:
            raise HTTPException(503, "No model is loaded yet.")
        try:
            documents = [DocumentDecoder().decode(body)]
        except InputError as error:
            raise HTTPException(400, str(error)) from None
        model, idf = serving.active.model, serving.active.idf
        (explanation,) = explain(model, documents, idf=idf, top=10)
        return {
            "model": model.version,
            "label": None if explanation.reason else explanation.label,
            "reason": explanation.reason,
            "confidence": round(explanation.confidence, 4),
            "top_labels": explanation.top_labels[:3],
            "supporting": explanation.supporting,
            "opposing": explanation.opposing[:5],
        }


@contextmanager
def serve_console(settings: ConsoleSettings, monitor: Monitor) -> Iterator[None]:
    console = Console(monitor)
    routes = [
        Route("/api/state", console.state),
        Route("/api/explain", console.explain, methods=["POST"]),
        Mount("/", StaticFiles(packages=[(__package__, "static")], html=True)),
    ]
    hint = "To reach the console by this host name, set TEXTCLS_CONSOLE_NAME."
    app = guarded(routes, settings.console_name, hint)
    host, wanted = settings.console_host, settings.console_port
    with ExitStack() as stack:
        try:
            port = stack.enter_context(serve(app, host, CONSOLE_PORT if wanted is None else wanted))
        except ConfigError:
            if wanted is not None:
                raise
            port = stack.enter_context(serve(app, host, 0))
        log.info("serving the console", extra={"url": f"http://{host}:{port}/"})
        yield
