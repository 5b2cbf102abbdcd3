"""The console's HTTP interface. Only an editor's requests read a document or change anything."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from textcls.errors import ConfigError, InputError, TextclsError
from textcls.inputs.messages import DocumentDecoder
from textcls.terminal.settings import setting
from workers.console.desk import Desk, Visit
from workers.console.login import Login, LoginSettings, login_link
from workers.console.opinions import active_model, opinion
from workers.console.state import describe
from workers.messages.tasks import MAIN
from workers.monitor.quality import SAMPLES
from workers.monitor.service import Monitor
from workers.runtime.http import guarded, json_body, json_response, serve
from workers.runtime.settings import KafkaSettings
from workers.store.reloader import Reloader
from workers.store.windows import WINDOWS

_STATIC = Path(__file__).with_name("static")
CONSOLE_PORT = 8080

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ConsoleSettings:
    console: bool = setting(True, "Serve the console.")
    console_host: str = setting("127.0.0.1", "The console's address. Its figures need no login.")
    console_port: int | None = setting(
        None, "The console's port: 8080, or any if that is taken; 0 for any.", min=0, max=65535
    )
    console_name: str | None = setting(
        None, "A host name by which the console is reached, other than localhost."
    )
    desk: bool = setting(True, "Serve the review desk, in the console.")
    login: LoginSettings = field(default_factory=LoginSettings)


@dataclass(frozen=True)
class Console:
    monitor: Monitor
    has_desk: bool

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
            "desk": self.has_desk,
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
        served = active_model(reloader)
        try:
            return opinion(served, DocumentDecoder().decode(body))
        except InputError as error:
            raise HTTPException(400, str(error)) from None


def _for_editors[Body](
    login: Login, path: str, kind: type[Body], handle: Callable[[str, Body], object]
) -> Route:
    """Give `handle` the editor's name and the request's body."""

    async def endpoint(request: Request) -> Response:
        body, editor = await json_body(request), login.editor(request)
        try:
            decoded = msgspec.json.decode(body, type=kind)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise HTTPException(400, f"The request is not valid: {error}") from None
        try:
            return json_response(await run_in_threadpool(handle, editor, decoded))
        except TextclsError as error:
            raise HTTPException(503, f"The monitor says: {error}.") from None

    return Route(path, endpoint, methods=["POST"])


def _desk_routes(login: Login, desk: Desk) -> list[BaseRoute]:
    return [
        Route("/desk", lambda _: FileResponse(_STATIC / "desk.html")),
        _for_editors(login, "/api/desk/session", dict, desk.session),
        _for_editors(login, "/api/desk/visit", Visit, desk.visit),
    ]


@contextmanager
def serve_console(
    settings: ConsoleSettings, kafka: KafkaSettings, monitor: Monitor
) -> Iterator[None]:
    console, login = Console(monitor, settings.desk), Login(settings.login)
    routes: list[BaseRoute] = [
        Route("/api/state", console.state),
        Route("/api/explain", console.explain, methods=["POST"]),
    ]
    with ExitStack() as stack:
        if settings.desk:
            desk = Desk(kafka, monitor)
            stack.enter_context(desk.running())
            routes += _desk_routes(login, desk)
        routes.append(Mount("/", StaticFiles(directory=_STATIC, html=True)))
        hint = "To reach the console by this host name, set TEXTCLS_CONSOLE_NAME."
        app = guarded(routes, settings.console_name, hint)
        host, wanted = settings.console_host, settings.console_port
        try:
            port = stack.enter_context(serve(app, host, CONSOLE_PORT if wanted is None else wanted))
        except ConfigError:
            if wanted is not None:
                raise
            port = stack.enter_context(serve(app, host, 0))
        log.info("serving the console", extra={"url": f"http://{host}:{port}/"})
        if settings.desk and login.made_token:
            # On standard output: the log holds no secret.
            url = f"http://{'127.0.0.1' if host == '0.0.0.0' else host}:{port}/"
            print(f"Review desk: {login_link(url, login.made_token)}", flush=True)
        yield
