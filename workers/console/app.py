"""The console's HTTP interface. Only an editor's requests read a document or change anything."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from textcls.errors import ConfigError, InputError, TextclsError
from textcls.terminal.settings import setting
from workers.console.desk import Desk, Visit
from workers.console.figures import Figures
from workers.console.learning import Ruling, rule
from workers.console.login import Login, LoginSettings, login_link
from workers.monitor.service import Monitor
from workers.runtime.http import guarded, json_body, json_response, serve
from workers.runtime.settings import KafkaSettings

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
        except InputError as error:
            raise HTTPException(400, str(error)) from None
        except TextclsError as error:
            raise HTTPException(503, f"The monitor says: {error}.") from None

    return Route(path, endpoint, methods=["POST"])


def _editors_routes(login: Login, desk: Desk, monitor: Monitor) -> list[BaseRoute]:
    return [
        Route("/desk", lambda _: FileResponse(_STATIC / "desk.html")),
        _for_editors(login, "/api/desk/session", dict, desk.session),
        _for_editors(login, "/api/desk/visit", Visit, desk.visit),
        _for_editors(login, "/api/learner/rule", Ruling, partial(rule, monitor)),
    ]


@contextmanager
def serve_console(
    settings: ConsoleSettings, kafka: KafkaSettings, monitor: Monitor
) -> Iterator[None]:
    figures, login = Figures(kafka, monitor, has_desk=settings.desk), Login(settings.login)
    routes: list[BaseRoute] = [
        Route("/api/state", figures.state),
        Route("/api/explain", figures.explain, methods=["POST"]),
    ]
    with ExitStack() as stack:
        stack.enter_context(figures.running())
        if settings.desk:
            desk = Desk(kafka, monitor)
            stack.enter_context(desk.running())
            routes += _editors_routes(login, desk, monitor)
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
