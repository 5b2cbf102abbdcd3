"""The HTTP interface."""

import hmac
import logging
import time
from collections.abc import Callable
from functools import cache

from prometheus_client import CollectorRegistry, Histogram
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from textcls.errors import InputError
from workers.runtime.endpoints import PROBES, Health, endpoint_routes
from workers.runtime.http import application, is_known_host, json_response, read_body, require_type
from workers.serve.answering import Answerer, BusyError
from workers.serve.bodies import TooManyError
from workers.serve.openapi import describe_api
from workers.serve.settings import ServeSettings

log = logging.getLogger(__name__)

_Headers = dict[bytes, bytes]
_JSON = "application/json"
_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5, 10)
_REFUSAL_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    405: {"Allow": "POST"},
    503: {"Retry-After": "1"},
}


class Api:
    """An ASGI application. /classify skips Starlette, which costs more than scoring does."""

    def __init__(
        self,
        settings: ServeSettings,
        answerer: Answerer,
        metrics: CollectorRegistry,
        health: Callable[[], Health],
    ) -> None:
        self._answerer, self._token = answerer, (settings.http.api_token or "").encode()
        self._most_bytes = settings.http.max_request_mb << 20
        self._media_type = "text/plain" if settings.fields.plain_text else _JSON
        description = describe_api(settings)
        self._pages = application(
            [
                *endpoint_routes(metrics, health),
                Route("/openapi.json", lambda _: json_response(description)),
                Route(
                    "/",
                    lambda _: json_response({"paths": [*description["paths"], "/openapi.json"]}),
                ),
            ]
        )
        seconds = Histogram(
            "textcls_http_request_seconds",
            "From a request's headers to its answer, for /classify.",
            ["status"],
            buckets=_SECONDS,
            registry=metrics,
        )
        self._seconds = cache(seconds.labels)
        self._seconds(200)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, path = dict(scope["headers"]), scope["path"]
        if path != "/classify":
            # An orchestrator's probes bear no token.
            refusal = None if self._token and path in PROBES else self._refuse_stranger(headers)
            return await (refusal or self._pages)(scope, receive, send)
        started = time.perf_counter()
        reply = self._refuse_stranger(headers) or await self._classify(scope, headers, receive)
        if isinstance(reply, bytes):
            self._seconds(200).observe(time.perf_counter() - started)
            about = [(b"content-type", _JSON.encode()), (b"content-length", b"%d" % len(reply))]
            await send({"type": "http.response.start", "status": 200, "headers": about})
            await send({"type": "http.response.body", "body": reply})
        else:
            self._seconds(reply.status_code).observe(time.perf_counter() - started)
            await reply(scope, receive, send)

    def _refuse_stranger(self, headers: _Headers) -> Response | None:
        if self._token:
            scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
            if scheme.lower() != b"bearer" or not hmac.compare_digest(token.strip(), self._token):
                return _refusal(401, "Send the header `Authorization: Bearer TOKEN`.")
        elif not is_known_host(headers.get(b"host", b"localhost").decode("latin-1"), None):
            return _refusal(403, "To reach this server by a host name, set TEXTCLS_API_TOKEN.")
        elif self._media_type != _JSON and b"origin" in headers:
            # A browser lets any site's page post plain text.
            return _refusal(403, "To send plain text from a web page, set TEXTCLS_API_TOKEN.")
        return None

    async def _classify(
        self, scope: Scope, headers: _Headers, receive: Receive
    ) -> bytes | Response:
        if scope["method"] != "POST":
            return _refusal(405, 'POST a document, such as {"text": "..."}, or a list of them.')
        try:
            require_type(headers.get(b"content-type", b"").decode("latin-1"), self._media_type)
            return await self._answerer.answer(await read_body(receive, self._most_bytes))
        except HTTPException as error:
            return _refusal(error.status_code, error.detail)
        except InputError as error:
            return _refusal(413 if isinstance(error, TooManyError) else 400, str(error))
        except BusyError as error:
            return _refusal(503, str(error))
        except Exception as error:
            log.exception("internal error")
            return _refusal(500, f"internal error ({type(error).__name__})")


def _refusal(status: int, why: str) -> Response:
    response = json_response({"error": why}, status)
    response.headers.update(_REFUSAL_HEADERS.get(status, {}))
    return response
