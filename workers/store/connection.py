"""Reaching Redis, and saying in one line why it can't be reached."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import redis
from redis.client import Pipeline
from redis.connection import AbstractConnection

from textcls.errors import ConfigError, TextclsError
from workers.runtime.settings import RedisSettings

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 5.0


class StoreError(TextclsError):
    """Redis is out of reach, or refused a command."""


class StoreFullError(StoreError):
    """Redis is over its maxmemory. It still reads and deletes."""


def connect(settings: RedisSettings) -> redis.Redis:
    """Return a client that connects on first use, and never sends a command twice."""
    tls = {}
    if settings.redis_ca_file:
        if not settings.redis_url.startswith("rediss://"):
            raise ConfigError("--redis-ca-file needs a --redis-url that starts with rediss://")
        if not settings.redis_ca_file.is_file():
            raise ConfigError(f"--redis-ca-file {settings.redis_ca_file} is not a file")
        tls = {"ssl_ca_certs": str(settings.redis_ca_file)}
    try:
        return redis.Redis.from_url(
            settings.redis_url,
            password=settings.redis_password,
            socket_timeout=TIMEOUT_SECONDS,
            socket_connect_timeout=TIMEOUT_SECONDS,
            # Each read waits its turn for the GIL, so a busy worker needs a model in few reads.
            socket_read_size=4 << 20,
            redis_connect_func=_greet_primary,
            **tls,
        )
    except ValueError:
        # The parser's message can quote the password.
        raise ConfigError(
            "--redis-url takes redis://HOST:PORT/DB, or rediss:// for TLS; "
            "put a password in TEXTCLS_REDIS_PASSWORD"
        ) from None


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
    """Return HOST:PORT/DB, which holds no secret."""
    place = client.connection_pool.connection_kwargs
    server = place.get("path") or f"{place.get('host', 'localhost')}:{place.get('port', 6379)}"
    return f"{server}/{place.get('db', 0)}"


@contextmanager
def reaching(client: redis.Redis) -> Iterator[None]:
    """Turn the client's errors into `StoreError`."""
    try:
        yield
    except redis.AuthenticationError:
        raise StoreError(
            f"Redis at {address(client)} refused the login: check TEXTCLS_REDIS_PASSWORD"
        ) from None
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
