"""OAUTHBEARER's tokens. All of a process's clients share one, whichever library they are of."""

import json
import logging
import shlex
import ssl
import subprocess
import threading
import time
import urllib.request
from base64 import b64encode, urlsafe_b64decode
from contextlib import suppress
from http.client import HTTPException
from typing import NamedTuple
from urllib.error import HTTPError
from urllib.parse import quote_plus, urlencode

from workers.kafka.port import KafkaError
from workers.runtime.settings import KafkaSettings

_UNSTATED_SECONDS = 300.0  # how long a token that names no expiry is taken to last
_RETRY_SECONDS = 1.0
_LONGEST_ANSWER = 2**20

log = logging.getLogger(__name__)


class Token(NamedTuple):
    value: str
    expires_at: float
    renew_at: float


_tokens: dict[tuple[str | None, ...], Token] = {}
_fetching = threading.Lock()


def current_token(settings: KafkaSettings) -> Token:
    """Renew a token halfway through its life. While that fails, the old one serves."""
    key = settings.kafka_oauth_url, settings.kafka_oauth_scope, settings.kafka_oauth_command
    login = *key, settings.kafka_username, settings.kafka_password
    with _fetching:
        old = _tokens.get(login)
        if old and time.time() < min(old.renew_at, old.expires_at):
            return old
        try:
            _tokens[login] = _fetch(settings)
        except (OSError, ValueError, HTTPException, subprocess.SubprocessError) as error:
            problem = settings.failure("get an OAuth token", _cause(error))
            if not old or old.expires_at <= time.time():
                raise KafkaError(problem) from None
            log.warning(problem)
            _tokens[login] = old._replace(renew_at=time.time() + _RETRY_SECONDS)
        return _tokens[login]


def _fetch(settings: KafkaSettings) -> Token:
    now = time.time()
    value, seconds = _run(settings) if settings.kafka_oauth_command else _request(settings)
    if not (value and value.isascii() and value.isprintable() and " " not in value):
        raise ValueError("the answer is not one token")
    stated = [*filter(None, [seconds and now + seconds, _expiry_in(value)])]
    expires_at = min(stated, default=now + _UNSTATED_SECONDS)
    if expires_at <= now:
        raise ValueError("the token has expired; check this machine's clock")
    return Token(value, expires_at, (now + expires_at) / 2)


def _run(settings: KafkaSettings) -> tuple[str, None]:
    done = subprocess.run(
        shlex.split(settings.kafka_oauth_command or "") or [""],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=settings.kafka_timeout,
        check=True,
    )
    return done.stdout.decode(errors="replace").strip(), None


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would take the client's secret along."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def _request(settings: KafkaSettings) -> tuple[str, float]:
    """The client credentials grant of RFC 6749."""
    form = {"grant_type": "client_credentials", "scope": settings.kafka_oauth_scope}
    login = ":".join(
        quote_plus(x or "") for x in (settings.kafka_username, settings.kafka_password)
    )
    request = urllib.request.Request(
        settings.kafka_oauth_url or "",
        urlencode({name: value for name, value in form.items() if value}).encode(),
        {"Authorization": f"Basic {b64encode(login.encode()).decode()}"},
    )
    trust = ssl.create_default_context()
    if settings.kafka_ca_file:
        trust.load_verify_locations(settings.kafka_ca_file)
    opener = urllib.request.build_opener(_NoRedirects, urllib.request.HTTPSHandler(context=trust))
    with opener.open(request, timeout=settings.kafka_timeout) as response:
        data = response.read(_LONGEST_ANSWER)
    try:
        answer = json.loads(data)
        return answer["access_token"].strip(), float(answer.get("expires_in") or 0)
    except ValueError, TypeError, KeyError, AttributeError:
        raise ValueError("the endpoint's answer has no access_token") from None


def _expiry_in(token: str) -> float | None:
    """Only the broker checks a JWT's signature."""
    with suppress(ValueError, TypeError, LookupError):
        return float(json.loads(urlsafe_b64decode(token.split(".")[1] + "=="))["exp"])
    return None


def _cause(error: Exception) -> str:
    """A command's words and output may hold secrets."""
    match error:
        case subprocess.CalledProcessError(returncode=status):
            return f"--kafka-oauth-command exited with {status}"
        case subprocess.TimeoutExpired():
            return "--kafka-oauth-command did not end in time"
        case HTTPError(code=status):
            with error, suppress(OSError, ValueError, TypeError, KeyError):
                return f"HTTP {status}: {json.loads(error.read(_LONGEST_ANSWER))['error']!s:.60}"
            return f"HTTP {status}"
    return str(error)
