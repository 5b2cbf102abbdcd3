"""What each worker serves, and whether a monitor runs, for `textcls status`."""

import msgspec

from workers.store.connection import reaching
from workers.store.registry import Registry

ALIVE_SECONDS = 10
HTTP_MARK = " (serve)"  # ends the name of a process that answers requests

# Each deletes first, so that a Redis over its maxmemory runs it.
_WORKER_LUA = """
redis.call('HDEL', KEYS[1], ARGV[1])
redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])
redis.call('EXPIRE', KEYS[1], ARGV[3])
"""
_MONITOR_LUA = """
redis.call('DEL', KEYS[1])
redis.call('SET', KEYS[1], 1, 'EX', ARGV[1])
"""


class Heartbeat(msgspec.Struct, frozen=True):
    worker: str
    at: float
    model: str | None = None
    epoch: int | None = None
    candidate: str | None = None
    problem: str | None = None

    @property
    def reads_kafka(self) -> bool:
        return not self.worker.endswith(HTTP_MARK)


def beat(registry: Registry, heartbeat: Heartbeat) -> None:
    arguments = heartbeat.worker, msgspec.json.encode(heartbeat), 10 * ALIVE_SECONDS
    with reaching(registry.redis):
        registry.redis.eval(_WORKER_LUA, 1, registry.key("workers"), *arguments)


def forget(registry: Registry, *workers: str) -> None:
    if workers:
        with reaching(registry.redis):
            registry.redis.hdel(registry.key("workers"), *workers)


def live_workers(registry: Registry) -> list[Heartbeat]:
    """Return the workers heard from lately, and forget the rest."""
    with reaching(registry.redis):
        values = registry.redis.hvals(registry.key("workers"))
    beats = [msgspec.json.decode(value, type=Heartbeat) for value in values]
    since = registry.now() - ALIVE_SECONDS
    forget(registry, *(b.worker for b in beats if b.at < since))
    return sorted((b for b in beats if b.at >= since), key=lambda b: b.worker)


def beat_as_monitor(registry: Registry) -> None:
    with reaching(registry.redis):
        registry.redis.eval(_MONITOR_LUA, 1, registry.key("monitor"), 3 * ALIVE_SECONDS)


def monitor_is_live(registry: Registry) -> bool:
    with reaching(registry.redis):
        return bool(registry.redis.exists(registry.key("monitor")))
