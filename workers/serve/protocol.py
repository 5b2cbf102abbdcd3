"""uvicorn's fast HTTP parser, with what it lacks as a server of small requests."""

import asyncio
import re
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MOST_HEADER_BYTES = 2**19  # more than one read from the socket, which may hold a body too
_UPGRADE = re.compile(rb"\r\nupgrade:[^\r]*(?=\r)", re.IGNORECASE)


class _JoiningTransport:
    """Sends an answer's headers and body together: a packet costs more than scoring a headline."""

    def __init__(self, transport: asyncio.Transport, loop: asyncio.AbstractEventLoop) -> None:
        self._transport, self._loop, self._parts = transport, loop, list[bytes]()
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if not self._parts:
            self._loop.call_soon(self._flush)
        self._parts.append(data)

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self) -> None:
        parts, self._parts = self._parts, []
        if parts and not self.is_closing():
            self._transport.write(b"".join(parts))


class Protocol(HttpToolsProtocol):
    """Bounds a request's headers, and ignores an offer to upgrade.

    Java's HttpClient offers HTTP/2 by default, and httptools drops the body of such a request.
    """

    _in_body = False
    _held = 0  # bytes received since the parser last let go of any

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(cast(asyncio.Transport, _JoiningTransport(transport, self.loop)))

    def data_received(self, data: bytes | memoryview) -> None:
        self._held += len(data)
        if self._held > MOST_HEADER_BYTES:
            self.send_400_response("The request's headers are too long.")
            return
        if not self._in_body:
            data = bytes(data)
            end = data.find(b"\r\n\r\n")
            if offer := _UPGRADE.search(data, 0, len(data) if end < 0 else end + 1):
                data = data[: offer.start()] + data[offer.end() :]
        super().data_received(data)

    def on_headers_complete(self) -> None:
        self._in_body, self._held = True, 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._held = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._in_body, self._held = False, 0
        super().on_message_complete()
