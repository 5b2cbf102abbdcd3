"""Change the deployment record and its files, all or none: upload in pieces, then switch."""

import uuid
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Self

import redis

from workers.store.connection import StoreError, reaching

# Each piece must arrive within the client's timeout, so this serves links from about 30 kB/s.
_PIECE_BYTES = 2**17
_UPLOAD_SECONDS = 600
_ATTEMPTS = 3

# KEYS: the record, (upload, file) pairs, files to delete. ARGV: old record, new record, pairs.
# A Redis over its maxmemory refuses every MULTI, but runs a script whose first write deletes.
_SWITCH_LUA = """
local record, last_pair = redis.call('GET', KEYS[1]) or '', 2 * ARGV[3]
if record ~= ARGV[1] then return record == ARGV[2] and 'same' or 'changed' end
for i = 2, last_pair, 2 do
    if redis.call('EXISTS', KEYS[i]) == 0 then return 'lost' end
end
redis.call('DEL', KEYS[1])
redis.call('SET', KEYS[1], ARGV[2])
for i = 2, last_pair, 2 do
    redis.call('RENAME', KEYS[i], KEYS[i + 1])
    redis.call('PERSIST', KEYS[i + 1])
end
for i = last_pair + 2, #KEYS do redis.call('DEL', KEYS[i]) end
return 'done'
"""
_LOST = "Redis lost a file while it was being uploaded; nothing was changed"


class Switch:
    """One change, for the length of a `with` block. No reader sees an upload before `apply`."""

    def __init__(self, client: redis.Redis, record_key: str) -> None:
        self._redis, self._record_key = client, record_key
        self._uploads: dict[str, str] = {}  # by the key that each will take

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._uploads:
            with suppress(redis.RedisError):  # they expire
                self._redis.delete(*self._uploads.values())

    def upload(self, files: Mapping[str, bytes | memoryview]) -> bool:
        """Send the files that were not sent before, by key. Return whether there were any."""
        new = [key for key in files if key not in self._uploads]
        for key in new:
            data = memoryview(files[key])
            upload = self._uploads[key] = f"{self._record_key}:upload:{uuid.uuid4().hex}"
            for start in range(0, len(data), _PIECE_BYTES):
                piece = data[start : start + _PIECE_BYTES]
                with reaching(self._redis), self._redis.pipeline() as writes:
                    writes.append(upload, piece)
                    for waiting in self._uploads.values():
                        writes.expire(waiting, _UPLOAD_SECONDS)
                    if writes.execute()[0] != start + len(piece):
                        raise StoreError(_LOST)
        return bool(new)

    def apply(
        self, old: bytes | None, new: bytes, add: Collection[str], delete: Collection[str] = ()
    ) -> bool:
        """Replace the record and the files. Return False, and do nothing, unless it is `old`."""
        pairs = [each for key in add for each in (self._uploads[key], key)]
        keys = [self._record_key, *pairs, *delete]
        silence: Exception | None = None
        with reaching(self._redis):
            # A request whose answer is lost may still take effect. Repeating it tells, harmlessly.
            for _ in range(_ATTEMPTS):
                try:
                    outcome = self._redis.eval(
                        _SWITCH_LUA, len(keys), *keys, old or b"", new, len(add)
                    )
                except (redis.ConnectionError, redis.TimeoutError) as error:
                    silence = error
                    continue
                if outcome == b"done" or (silence and outcome == b"same"):
                    return True
                if silence:
                    break
                if outcome == b"lost":
                    raise StoreError(_LOST)
                return False
        raise StoreError(
            f"Redis didn't confirm the change, but may have made it ({silence}): "
            "see `textcls models`"
        )
