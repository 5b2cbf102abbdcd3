"""The console's HTTP interface. Nothing here changes any state."""

import ipaddress
import logging
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from importlib.resources import files
from typing import Any
from urllib.parse import parse_qsl
from wsgiref.types import StartResponse, WSGIEnvironment

import msgspec

from textcls.errors import ConfigError, InputError
from textcls.explain.explanations import explain
from textcls.inputs.messages import DocumentDecoder
from textcls.labels.building import LabelSettings, label_messages
from textcls.terminal.settings import setting
from workers.console.state import describe
from workers.monitor.lag import LagWatcher
from workers.monitor.observer import Observer
from workers.monitor.quality import SAMPLES
from workers.runtime.endpoints import serve
from workers.runtime.settings import Names
from workers.store.reloader import Reloader
from workers.store.windows import WINDOWS

CONSOLE_PORT = 8080
MAX_REQUEST_BYTES = 2 << 20

log = logging.getLogger(__name__)

_TYPES = {
    "html": "text/html; charset=utf-8",
    "css": "text/css; charset=utf-8",
    "js": "text/javascript; charset=utf-8",
    "svg": "image/svg+xml",
}
_FILES = {f"/{file.name}": file for file in (files(__package__) / "static").iterdir()}
_HEADERS = [
    ("Content-Security-Policy", "default-src 'self'; frame-ancestors 'none'; base-uri 'none'"),
    ("X-Content-Type-Options", "nosniff"),
    ("Cache-Control", "no-store"),
]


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


class _Refusal(Exception):
    def __init__(self, status: HTTPStatus, message: str) -> None:
        self.status, self.message = status, message


@dataclass(frozen=True)
class Console:
    settings: ConsoleSettings
    names: Names
    reloader: Reloader
    observer: Observer
    lag: LagWatcher

    def __call__(self, environ: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
        status, kind = HTTPStatus.OK, "application/json"
        method, path = environ["REQUEST_METHOD"], environ["PATH_INFO"]
        file = _FILES.get("/index.html" if path == "/" else path)
        try:
            self._check_host(environ.get("HTTP_HOST", "localhost"))
            if method == "GET" and file:
                kind, body = _TYPES[file.name.rpartition(".")[2]], file.read_bytes()
            elif (method, path) == ("GET", "/api/state"):
                body = msgspec.json.encode(self._state(dict(parse_qsl(environ["QUERY_STRING"]))))
            elif (method, path) == ("POST", "/api/explain"):
                body = msgspec.json.encode(self._explain(_read_body(environ)))
            else:
                raise _Refusal(HTTPStatus.NOT_FOUND, "There is no such page.")
        except _Refusal as refusal:
            status, body = refusal.status, msgspec.json.encode({"error": refusal.message})
        respond(f"{status.value} {status.phrase}", [("Content-Type", kind), *_HEADERS])
        return [body]

    def _check_host(self, header: str) -> None:
        """Any web site can point a name of its own at loopback, and so read a page there."""
        host = header.lower().partition("]")[0][1:] if "]" in header else header.partition(":")[0]
        if host.lower() in ("localhost", (self.settings.console_name or "localhost").lower()):
            return
        try:
            ipaddress.ip_address(host)
        except ValueError:
            problem = "To reach the console by this host name, set TEXTCLS_CONSOLE_NAME."
            raise _Refusal(HTTPStatus.FORBIDDEN, problem) from None

    def _state(self, query: dict[str, str]) -> dict[str, Any]:
        window, sample = query.get("window", "5m"), query.get("sample", "all")
        if window not in WINDOWS or sample not in SAMPLES:
            choices = f"The window is one of {', '.join(WINDOWS)}; the sample is all or audit."
            raise _Refusal(HTTPStatus.BAD_REQUEST, choices)
        snapshot, lags = self.observer.snapshot, self.lag.lags.get(self.names.worker_group)
        return {
            "namespace": self.names.namespace,
            "kafka_up": self.lag.problem is None,
            "redis_up": snapshot is not None,
            "lag": sum(lag.waiting for lag in lags.values()) if lags else None,
            **describe(snapshot, window, sample, query.get("model")),
        }

    def _explain(self, body: bytes) -> dict[str, Any]:
        if (serving := self.reloader.current()) is None:
            raise _Refusal(HTTPStatus.SERVICE_UNAVAILABLE, "No model is loaded yet.")
        try:
            documents = [DocumentDecoder().decode(body)]
        except InputError as error:
            raise _Refusal(HTTPStatus.BAD_REQUEST, str(error)) from None
        model, idf = serving.active.model, serving.active.idf
        predictions = model.classify(documents, idf=idf)
        (message,) = label_messages(model, documents, predictions, LabelSettings())
        (explanation,) = explain(model, documents, idf=idf, top=10)
        return {
            "model": model.version,
            "label": message.label,
            "reason": message.reason,
            "confidence": message.confidence,
            "top_labels": explanation.top_labels[:3],
            "supporting": explanation.supporting,
            "opposing": explanation.opposing[:5],
        }


@contextmanager
def serve_console(console: Console) -> Iterator[None]:
    settings = console.settings
    host, wanted = settings.console_host, settings.console_port
    with ExitStack() as stack:
        if settings.console:
            try:
                port = stack.enter_context(
                    serve(console, host, CONSOLE_PORT if wanted is None else wanted)
                )
            except ConfigError:
                if wanted is not None:
                    raise
                port = stack.enter_context(serve(console, host, 0))
            log.info("serving the console", extra={"url": f"http://{host}:{port}/"})
        yield


def _read_body(environ: WSGIEnvironment) -> bytes:
    # Another site's page can't send this type without asking first, and is never told yes.
    if environ.get("CONTENT_TYPE", "").partition(";")[0] != "application/json":
        raise _Refusal(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "Send application/json.")
    length = environ.get("CONTENT_LENGTH", "")
    if not length.isdecimal() or len(length) > 18:
        raise _Refusal(HTTPStatus.LENGTH_REQUIRED, "Send a Content-Length.")
    stream, left = environ["wsgi.input"], int(length)
    if left <= MAX_REQUEST_BYTES:
        return bytes(stream.read(left))
    # A browser shows no answer to a request that was not read to its end.
    while left and (chunk := stream.read(min(left, MAX_REQUEST_BYTES))):
        left -= len(chunk)
    too_large = f"The text is over {MAX_REQUEST_BYTES >> 20} MB."
    raise _Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, too_large)
