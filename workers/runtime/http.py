"""Serving HTTP from a thread, and the guards that every page needs."""

import ipaddress
import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import msgspec
import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from textcls.errors import ConfigError

MAX_REQUEST_BYTES = 2 << 20

_HEADERS = [
    ("Content-Security-Policy", "default-src 'self'; frame-ancestors 'none'; base-uri 'none'"),
    ("X-Content-Type-Options", "nosniff"),
    ("Cache-Control", "no-store"),
    ("X-Textcls", "1"),  # tells a page that the answer is not a proxy's own
]
# Left to itself uvicorn takes httptools, which puts no limit on a request's headers.
_DEFAULTS: dict[str, Any] = {"headers": _HEADERS, "http": "h11", "loop": "asyncio"}


@contextmanager
def serve(app: ASGIApp, host: str, port: int, **options: Any) -> Iterator[int]:
    """Serve `app` from a thread, and yield its port. `options` go to `uvicorn.Config`."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise ConfigError(
            f"can't listen on {host}:{port}: {error.strerror}; choose another address or port"
        ) from None
    # Or each answer on a kept connection would wait 40 ms between its headers and its body.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    config = uvicorn.Config(
        app,
        proxy_headers=False,  # a login proxy is known by its address, which no header may replace
        lifespan="off",
        log_config=None,
        log_level="error",
        **_DEFAULTS | options,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), name="http", daemon=True)
    thread.start()
    try:
        yield listener.getsockname()[1]
    finally:
        server.should_exit = True
        thread.join(timeout=2 + (config.timeout_graceful_shutdown or 0))


def application(routes: Sequence[BaseRoute]) -> ASGIApp:
    """An HTTPException is answered as {"error": ...}."""
    return Starlette(routes=routes, exception_handlers={HTTPException: _refuse})


def guarded(routes: Sequence[BaseRoute], host_name: str | None, hint: str) -> ASGIApp:
    """Answer only to localhost, IP addresses and `host_name`; tell other names the `hint`.

    Any web site can point a name of its own at loopback, and so read a page there.
    """
    app = application(routes)

    async def check_host(scope: Scope, receive: Receive, send: Send) -> None:
        known = is_known_host(Request(scope).headers.get("host", "localhost"), host_name)
        await (app if known else json_response({"error": hint}, 403))(scope, receive, send)

    return check_host


def json_response(content: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content) + b"\n", status, media_type="application/json")


async def json_body(request: Request) -> bytes:
    # Another site's page can't send this type without asking first, and is never told yes.
    require_type(request.headers.get("content-type", ""), "application/json")
    return await read_body(request.receive, MAX_REQUEST_BYTES)


def require_type(header: str, media_type: str) -> None:
    if header.partition(";")[0].strip().lower() != media_type:
        raise HTTPException(415, f"Send the header `Content-Type: {media_type}`.")


async def read_body(receive: Receive, most_bytes: int) -> bytes:
    chunks, size, more = [], 0, True
    # A client may miss the answer to a request that was not read to its end.
    while more:
        message = await receive()
        if message["type"] != "http.request":
            raise HTTPException(400, "The body was cut short.")
        chunk, more = message.get("body", b""), message.get("more_body", False)
        size += len(chunk)
        if size <= most_bytes:
            chunks.append(chunk)
    if size > most_bytes:
        raise HTTPException(413, f"The text is over {most_bytes >> 20} MB.")
    return b"".join(chunks)


@lru_cache(16)
def is_known_host(header: str, host_name: str | None) -> bool:
    host = (header.partition("]")[0][1:] if "]" in header else header.partition(":")[0]).lower()
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return host in ("localhost", host_name and host_name.lower())
    return True


async def _refuse(_: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    if error.status_code in (404, 405):
        return json_response({"error": "There is no such page."}, 404)
    return json_response({"error": error.detail}, error.status_code)
