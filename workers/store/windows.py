"""Rolling counts in Redis, shared by all monitors.

A window is a running total and the time buckets that make it up. A bucket that ages out is
subtracted from the total, so reading a window costs the same however long the window is.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import msgspec
from redis import Redis


class Window(NamedTuple):
    seconds: int
    bucket_seconds: int


WINDOWS = {"5m": Window(300, 10), "1h": Window(3_600, 60), "24h": Window(86_400, 900)}


class Verdict(msgspec.Struct, frozen=True, array_like=True, tag="verdict"):
    """A cell of a model's confusion matrix. Each count stands for 2**level documents."""

    model: str
    truth: str | None  # None: not one of the model's classes
    predicted: str | None  # None: the model abstained
    audit: bool
    level: int


class Unmatched(msgspec.Struct, frozen=True, array_like=True, tag="unmatched"):
    """Feedback whose label has not been seen."""


class Labelled(msgspec.Struct, frozen=True, array_like=True, tag="labelled"):
    model: str
    label: str | None


class ConfidenceSum(msgspec.Struct, frozen=True, array_like=True, tag="confidence"):
    """In units of 1/SCALE, over the documents that got a label."""

    model: str


class KnownSum(msgspec.Struct, frozen=True, array_like=True, tag="known"):
    """Shares of known words, in units of 1/SCALE, over all documents."""

    model: str


class Pair(msgspec.Struct, frozen=True, array_like=True, tag="pair"):
    """A document that two models scored. It counts for the whole rollout, not in a window."""

    rollout: str
    served_by: str
    served_right: bool
    other_right: bool


# Sums are integers so that an emptied window returns to exactly nothing.
SCALE = 10_000

Cell = Verdict | Unmatched | Labelled | ConfidenceSum | KnownSum | Pair
# By how much each cell changes, in the buckets that hold a given time.
Changes = Mapping[tuple[int, Cell], int]

_CELL = msgspec.json.Decoder(Cell)
_PAIRS_KEPT_SECONDS = 30 * 86_400

_ADD = """
local function add(key, field, amount)
  if redis.call('HINCRBY', key, field, amount) == 0 then redis.call('HDEL', key, field) end
end
"""

# Defines count(prefix, changes), for scripts that count atomically with writes of their own.
COUNT_LUA = f"""{_ADD}
local function count(prefix, changes)
  changes = cjson.decode(changes)
  for _, bucket in ipairs(changes.buckets) do
    local window, start, opens, cells = unpack(bucket)
    window = prefix .. 'window:' .. window
    if opens then redis.call('ZADD', window .. ':buckets', start, start) end
    if redis.call('ZSCORE', window .. ':buckets', start) then
      for cell, amount in pairs(cells) do
        add(window, cell, amount)
        add(window .. ':' .. start, cell, amount)
      end
    end
  end
  for rollout, cells in pairs(changes.pairs) do
    for cell, amount in pairs(cells) do add(prefix .. 'pairs:' .. rollout, cell, amount) end
    redis.call('EXPIRE', prefix .. 'pairs:' .. rollout, {_PAIRS_KEPT_SECONDS})
  end
  redis.call('INCRBY', prefix .. 'labelled', changes.labelled)
end
"""

_READ_LUA = f"""{_ADD}
local window = KEYS[1]
for _, start in ipairs(redis.call('ZRANGEBYSCORE', window .. ':buckets', '-inf', ARGV[1])) do
  local cells = redis.call('HGETALL', window .. ':' .. start)
  for i = 1, #cells, 2 do add(window, cells[i], 0 - cells[i + 1]) end
  redis.call('UNLINK', window .. ':' .. start)
  redis.call('ZREM', window .. ':buckets', start)
end
return cjson.encode(redis.call('HGETALL', window))
"""


def key_prefix(namespace: str) -> str:
    """Start every key of the monitor. The number is the format's version."""
    return f"{namespace}:quality:1:"


def encode_changes(changes: Changes, now: int) -> bytes:
    """Prepare the argument of the Lua function `count`."""
    buckets: defaultdict[tuple[str, int], Counter[str]] = defaultdict(Counter)
    pairs: defaultdict[str, Counter[str]] = defaultdict(Counter)
    labelled = 0
    for (at, cell), amount in changes.items():
        if not amount:
            continue
        field = msgspec.json.encode(cell).decode()
        if isinstance(cell, Pair):
            pairs[cell.rollout][field] += amount
            continue
        if isinstance(cell, Labelled):
            labelled += amount
        for name, window in WINDOWS.items():
            buckets[name, at - at % window.bucket_seconds][field] += amount
    # Only the present bucket may be opened: a correction must not revive one that aged out.
    rows = [
        (name, start, start <= now < start + WINDOWS[name].bucket_seconds, cells)
        for (name, start), cells in buckets.items()
    ]
    return msgspec.json.encode({"buckets": rows, "pairs": pairs, "labelled": labelled})


class Windows:
    """Reads the counts. The join writes them, in the same step as its own state."""

    def __init__(self, redis: Redis, namespace: str) -> None:
        self._redis = redis
        self._prefix = key_prefix(namespace)
        self._read = redis.register_script(_READ_LUA)

    def read(self, window: str, now: float) -> dict[Cell, int]:
        """Return the counts of the window's length, plus at most one bucket."""
        seconds, bucket_seconds = WINDOWS[window]
        reply = self._read([f"{self._prefix}window:{window}"], [now - seconds - bucket_seconds])
        # One JSON reply parses far faster than thousands of Redis strings.
        flat = list(msgspec.json.decode(reply))
        return {_CELL.decode(cell): int(n) for cell, n in zip(flat[::2], flat[1::2], strict=True)}

    def pairs(self, rollout: str) -> dict[Pair, int]:
        cells = self._redis.hgetall(f"{self._prefix}pairs:{rollout}")
        return {msgspec.json.decode(cell, type=Pair): int(n) for cell, n in cells.items()}

    def labelled(self) -> int:
        """Count the label messages that all monitors have ever read."""
        return int(self._redis.get(f"{self._prefix}labelled") or 0)
