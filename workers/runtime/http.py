"""Serving HTTP from a thread, and the guards that every page needs."""

import ipaddress
import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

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


@contextmanager
def serve(app: ASGIApp, host: str, port: int) -> Iterator[int]:
    """Serve `app` from a thread, and yield its port."""
    try:
        listener = socket.create_server((host, port))
    except OSError as error:
        raise ConfigError(
            f"can't listen on {host}:{port}: {error.strerror}; choose another address or port"
        ) from None
    # Or each answer on a kept connection would wait 40 ms between its headers and its body.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    config = uvicorn.Config(
        app,
        headers=_HEADERS,
        proxy_headers=False,  # a login proxy is known by its address, which no header may replace
        lifespan="off",
        log_config=None,
        log_level="error",
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), name="http", daemon=True)
    thread.start()
    try:
        yield listener.getsockname()[1]
    finally:
        server.should_exit = True
        thread.join(timeout=2)


def guarded(routes: Sequence[BaseRoute], host_name: str | None, hint: str) -> ASGIApp:
    """Answer only to localhost, IP addresses and `host_name`; tell other names the `hint`.

    Any web site can point a name of its own at loopback, and so read a page there.
    An HTTPException is answered as {"error": ...}.
    """
    app = Starlette(routes=routes, exception_handlers={HTTPException: _refuse})

    async def check_host(scope: Scope, receive: Receive, send: Send) -> None:
        known = _is_known(Request(scope).headers.get("host", "localhost").lower(), host_name)
        await (app if known else json_response({"error": hint}, 403))(scope, receive, send)

    return check_host


def json_response(content: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content) + b"\n", status, media_type="application/json")


async def json_body(request: Request) -> bytes:
    # Another site's page can't send this type without asking first, and is never told yes.
    if request.headers.get("content-type", "").partition(";")[0] != "application/json":
        raise HTTPException(415, "Send application/json.")
    body = bytearray()
    # A client may miss the answer to a request that was not read to its end.
    async for chunk in request.stream():
        if len(body) <= MAX_REQUEST_BYTES:
            body += chunk
    if len(body) > MAX_REQUEST_BYTES:
        raise HTTPException(413, f"The text is over {MAX_REQUEST_BYTES >> 20} MB.")
    return bytes(body)


def _is_known(header: str, host_name: str | None) -> bool:
    host = header.partition("]")[0][1:] if "]" in header else header.partition(":")[0]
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
