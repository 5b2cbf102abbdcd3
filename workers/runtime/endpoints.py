"""A service's HTTP endpoints: /metrics, /healthz and /readyz."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from prometheus_client import CollectorRegistry
from prometheus_client.exposition import choose_encoder
lazy from starlette.applications import Starlette
lazy from starlette.middleware.gzip import GZipMiddleware
lazy from starlette.requests import Request
lazy from starlette.responses import Response
lazy from starlette.routing import Route

from textcls.terminal.settings import setting
lazy from workers.runtime.http import json_response, serve

WORKER_PORT = 9464
MONITOR_PORT = 9465
LEARNER_PORT = 9466
RELAY_PORT = 9467
PROBES = "/healthz", "/readyz"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class EndpointSettings:
    metrics_host: str = setting("127.0.0.1", "The address of /metrics, /healthz and /readyz.")
    metrics_port: int | None = setting(
        None,
        f"Their port: {WORKER_PORT} for a worker, {MONITOR_PORT} for a monitor, "
        f"{LEARNER_PORT} for a learner, {RELAY_PORT} for a relay; 0 for any.",
        min=0,
        max=65535,
    )


class Health(NamedTuple):
    alive: bool  # False only when a restart would help
    ready: bool
    state: str


def endpoint_routes(registry: CollectorRegistry, health: Callable[[], Health]) -> list[Route]:
    def metrics(request: Request) -> Response:
        encode, media_type = choose_encoder(request.headers.get("accept", ""))
        return Response(encode(registry), media_type=media_type)

    def probe(request: Request) -> Response:
        now = health()
        good = now.alive if request.scope["path"] == "/healthz" else now.ready
        return json_response(now._asdict(), 200 if good else 503)

    return [Route("/metrics", metrics), *(Route(path, probe) for path in PROBES)]


@contextmanager
def serve_endpoints(
    settings: EndpointSettings,
    default_port: int,
    registry: CollectorRegistry,
    health: Callable[[], Health],
) -> Iterator[int]:
    """Serve the endpoints, and yield their port."""
    app = GZipMiddleware(Starlette(routes=endpoint_routes(registry, health)))
    wanted = default_port if settings.metrics_port is None else settings.metrics_port
    with serve(app, settings.metrics_host, wanted) as port:
        log.info("serving metrics", extra={"host": settings.metrics_host, "port": port})
        yield port
