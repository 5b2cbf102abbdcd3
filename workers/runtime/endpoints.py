"""A service's HTTP endpoints: /metrics, /healthz and /readyz."""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from socketserver import ThreadingMixIn
from typing import Any, NamedTuple
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import msgspec
from prometheus_client import CollectorRegistry, make_wsgi_app

from textcls.errors import ConfigError
from textcls.terminal.settings import setting

WORKER_PORT = 9464
MONITOR_PORT = 9465

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class EndpointSettings:
    metrics_host: str = setting("127.0.0.1", "The address of /metrics, /healthz and /readyz.")
    metrics_port: int | None = setting(
        None,
        f"Their port: {WORKER_PORT} for a worker, {MONITOR_PORT} for a monitor; 0 for any.",
        min=0,
        max=65535,
    )


class Health(NamedTuple):
    alive: bool  # False only when a restart would help
    ready: bool
    state: str


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True


class _QuietHandler(WSGIRequestHandler):
    timeout = 30

    def log_message(self, format: str, *args: Any) -> None:
        pass


@contextmanager
def serve(app: WSGIApplication, host: str, port: int) -> Iterator[int]:
    """Serve `app` from a thread, and yield its port."""
    try:
        server = make_server(host, port, app, _Server, _QuietHandler)
    except OSError as error:
        raise ConfigError(
            f"can't listen on {host}:{port}: {error.strerror}; choose another address or port"
        ) from None
    threading.Thread(target=server.serve_forever, args=(0.2,), name="http", daemon=True).start()
    try:
        yield server.server_port
    finally:
        server.shutdown()
        server.server_close()


@contextmanager
def serve_endpoints(
    settings: EndpointSettings,
    default_port: int,
    registry: CollectorRegistry,
    health: Callable[[], Health],
    fallback: WSGIApplication | None = None,
) -> Iterator[int]:
    """Serve the endpoints, and yield their port. `fallback` answers every other path."""
    metrics: WSGIApplication = make_wsgi_app(registry)

    def app(environ: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
        path = environ["PATH_INFO"]
        if path == "/metrics":
            return metrics(environ, respond)
        if path in ("/healthz", "/readyz"):
            now = health()
            good = now.alive if path == "/healthz" else now.ready
            status = "200 OK" if good else "503 Service Unavailable"
            respond(status, [("Content-Type", "application/json")])
            return [msgspec.json.encode(now._asdict()), b"\n"]
        if fallback:
            return fallback(environ, respond)
        respond("404 Not Found", [("Content-Type", "text/plain")])
        return [b"Try /metrics, /healthz or /readyz.\n"]

    wanted = default_port if settings.metrics_port is None else settings.metrics_port
    with serve(app, settings.metrics_host, wanted) as port:
        log.info("serving metrics", extra={"host": settings.metrics_host, "port": port})
        yield port
