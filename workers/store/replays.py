"""How far replays of dead letters have got. Kafka forgets a group's position; Redis doesn't."""

from collections.abc import Mapping
from typing import NamedTuple

import msgspec

from workers.store.connection import reaching
from workers.store.registry import Registry


class Replayed(NamedTuple):
    """A partition's last replayed record. The time tells it from one in a topic made again."""

    offset: int
    timestamp: int


def note_replayed(registry: Registry, partitions: Mapping[int, Replayed]) -> None:
    with reaching(registry.redis):
        for partition, last in partitions.items():
            registry.redis.hset(registry.key("replayed"), str(partition), msgspec.json.encode(last))


def last_replayed(registry: Registry) -> dict[int, Replayed]:
    with reaching(registry.redis):
        found = registry.redis.hgetall(registry.key("replayed"))
    return {int(number): msgspec.json.decode(last, type=Replayed) for number, last in found.items()}
