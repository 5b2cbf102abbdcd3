"""Editors' latest verdicts, kept so that no label that comes later takes their place."""

from collections.abc import Iterable, Sequence

from redis import Redis

from workers.store.connection import reaching

# A value is its verdict's timestamp, a space, and its message.
_KEEP_LATER_LUA = """
local old = redis.call('GET', KEYS[1])
if not old or tonumber(string.match(old, '^%S+')) <= tonumber(ARGV[1]) then
    redis.call('SET', KEYS[1], ARGV[1] .. ' ' .. ARGV[2], 'EX', ARGV[3])
end
"""


class Corrections:
    def __init__(self, redis: Redis, namespace: str, seconds: int) -> None:
        self._redis, self._seconds = redis, seconds
        self._prefix = f"{namespace}:corrections:1:".encode()

    def add(self, verdicts: Iterable[tuple[bytes, int, bytes]]) -> None:
        """Take keys, timestamps and messages."""
        with reaching(self._redis), self._redis.pipeline(transaction=False) as writes:
            for key, timestamp, message in verdicts:
                writes.eval(
                    _KEEP_LATER_LUA, 1, self._prefix + key, timestamp, message, self._seconds
                )
            writes.execute()

    def of(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        """Return the message of each key that has one."""
        with reaching(self._redis):
            values = self._redis.mget([self._prefix + key for key in keys]) if keys else []
        found = zip(keys, values, strict=True)
        return {key: value.partition(b" ")[2] for key, value in found if isinstance(value, bytes)}
