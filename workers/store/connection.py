"""Reaching Redis, and saying in one line why it can't be reached."""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote, urlsplit

import redis
from redis.backoff import NoBackoff
from redis.client import Pipeline
from redis.connection import AbstractConnection
from redis.retry import Retry
from redis.sentinel import MasterNotFoundError

from textcls.errors import ConfigError, TextclsError
from workers.runtime.settings import RedisSettings

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 5.0
_SENTINEL_PORT = 26379
_SENTINEL_URL = re.compile(
    r"redis(?P<tls>s?)\+sentinel://((?P<user>[^:@/]+)@)?(?P<places>[^@/]+)"
    r"/(?P<name>[^/?]+)(/(?P<db>\d*))?"
)


class StoreError(TextclsError):
    """Redis is out of reach, or refused a command."""


class StoreFullError(StoreError):
    """Redis is over its maxmemory. It still reads and deletes."""


def connect(settings: RedisSettings) -> redis.Redis:
    """Return a client that connects on first use, and never sends a command twice."""
    url = settings.redis_url
    options: dict[str, Any] = {
        "socket_timeout": TIMEOUT_SECONDS,
        "socket_connect_timeout": TIMEOUT_SECONDS,
        "retry": Retry(NoBackoff(), 0),
    }
    if settings.redis_ca_file:
        if not url.startswith(("rediss://", "rediss+")):
            raise ConfigError("--redis-ca-file needs a --redis-url that starts with rediss://")
        if not settings.redis_ca_file.is_file():
            raise ConfigError(f"--redis-ca-file {settings.redis_ca_file} is not a file")
        options["ssl_ca_certs"] = str(settings.redis_ca_file)
    own: dict[str, Any] = {
        "password": settings.redis_password,
        # Each read waits its turn for the GIL, so a busy worker needs a model in few reads.
        "socket_read_size": 4 << 20,
        "redis_connect_func": _greet_primary,
    }
    try:
        if parts := _SENTINEL_URL.fullmatch(url):
            return _through_sentinels(parts, settings.redis_sentinel_password, options, own)
        return redis.Redis.from_url(url, **options, **own)
    except ValueError:
        # The parser's message can quote the password.
        raise ConfigError(
            "--redis-url takes redis://HOST:PORT/DB, or redis+sentinel://HOST:PORT,.../NAME/DB, "
            "with rediss for TLS; put a password in TEXTCLS_REDIS_PASSWORD"
        ) from None


def _through_sentinels(
    url: re.Match[str], password: str | None, options: dict[str, Any], own: dict[str, Any]
) -> redis.Redis:
    """Each new connection asks a Sentinel where the primary is."""
    places = [urlsplit(f"//{place}") for place in url["places"].split(",")]
    if not all(place.hostname for place in places):
        raise ValueError("a Sentinel has no host")
    options |= {"ssl": bool(url["tls"])}
    sentinels: Any = redis.Sentinel(
        [(str(place.hostname), place.port or _SENTINEL_PORT) for place in places],
        sentinel_kwargs=options | {"password": password},
    )
    own |= {"username": url["user"] and unquote(url["user"]), "db": int(url["db"] or 0)}
    client: redis.Redis = sentinels.master_for(unquote(url["name"]), **options, **own)
    return client


def _greet_primary(connection: AbstractConnection) -> None:
    """A replica answers reads, so it would pass for a Redis that works."""
    connection.on_connect()  # type: ignore[no-untyped-call]
    # Unlike ROLE and INFO, this is open to every user.
    connection.send_command("HELLO")  # type: ignore[no-untyped-call]
    try:
        about = connection.read_response()
    except redis.ResponseError:  # a proxy may not know the command
        return
    if b"replica" in (about.values() if isinstance(about, dict) else about):
        raise redis.ConnectionError("it is a replica, and textcls needs the primary")


def address(client: redis.Redis) -> str:
    """Return HOST:PORT/DB, or the Sentinels and their name for it. It holds no secret."""
    pool = client.connection_pool
    server = _server(pool)
    if isinstance(pool, redis.SentinelConnectionPool):
        sentinels = sorted(
            _server(each.connection_pool) for each in pool.sentinel_manager.sentinels
        )
        server = f"{','.join(sentinels)}/{pool.service_name}"
    return f"{server}/{pool.connection_kwargs.get('db', 0)}"


def _server(pool: redis.ConnectionPool) -> str:
    place = pool.connection_kwargs
    return place.get("path") or f"{place.get('host', 'localhost')}:{place.get('port', 6379)}"


@contextmanager
def reaching(client: redis.Redis) -> Iterator[None]:
    """Turn the client's errors into `StoreError`."""
    try:
        yield
    except redis.AuthenticationError:
        raise StoreError(
            f"Redis at {address(client)} refused the login: check TEXTCLS_REDIS_PASSWORD"
        ) from None
    except MasterNotFoundError as error:
        # It would list each Sentinel's client, with all its options.
        cause = str(error).rpartition("> - ")[2][:200] if " : " in str(error) else "none knows it"
        problem = f"no Sentinel names a primary that is up ({cause})"
        raise StoreError(f"can't use Redis at {address(client)}: {problem}") from None
    except redis.RedisError as error:
        # A pipeline's error starts by quoting the command, with its data.
        cause = str(error).rpartition("caused error: ")[2][:300]
        if "read only replica" in cause:
            # After a failover the address leads to the new primary, but open connections don't.
            log.warning("Redis at %s has become a replica; connecting again", address(client))
            client.connection_pool.update_active_connections_for_reconnect()
            client.connection_pool.disconnect(inuse_connections=False)
        kind = StoreFullError if isinstance(error, redis.OutOfMemoryError) else StoreError
        raise kind(f"can't use Redis at {address(client)}: {cause}") from None


def transact[T](client: redis.Redis, keys: Sequence[str], body: Callable[[Pipeline], T]) -> T:
    """Apply the writes that `body` queues, all or none. If `keys` change, it runs again."""
    with reaching(client), client.pipeline() as writes:
        while True:
            writes.watch(*keys)  # type: ignore[no-untyped-call]
            writes.multi()
            result = body(writes)
            try:
                writes.execute()
                return result
            except redis.WatchError as error:
                # A lost connection is reported this way too, and the writes may have been applied.
                if error.__context__:
                    raise
