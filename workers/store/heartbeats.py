"""What each worker serves, and whether a monitor runs, for `textcls status`."""

import msgspec

from workers.store.connection import reaching
from workers.store.registry import Registry

ALIVE_SECONDS = 10


class Heartbeat(msgspec.Struct, frozen=True):
    worker: str
    at: float
    model: str | None = None
    epoch: int | None = None
    candidate: str | None = None
    problem: str | None = None


def beat(registry: Registry, heartbeat: Heartbeat) -> None:
    key = registry.key("workers")
    with reaching(registry.redis), registry.redis.pipeline() as transaction:
        transaction.hset(key, heartbeat.worker, msgspec.json.encode(heartbeat))
        transaction.expire(key, 10 * ALIVE_SECONDS)
        transaction.execute()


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
        registry.redis.set(registry.key("monitor"), 1, ex=3 * ALIVE_SECONDS)


def monitor_is_live(registry: Registry) -> bool:
    with reaching(registry.redis):
        return bool(registry.redis.exists(registry.key("monitor")))
