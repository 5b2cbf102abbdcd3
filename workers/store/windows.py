"""Rolling counts in Redis, shared by all monitors.

A window is a running total and the time buckets that make it up. A bucket that ages out is
subtracted from the total, so reading a window costs the same however long the window is.
"""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple

import msgspec
from redis import Redis

from workers.store.connection import reaching
from workers.store.registry import Registry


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


class SetVerdict(msgspec.Struct, frozen=True, array_like=True, tag="set verdict"):
    """A verdict on several labels or on a path. Its sets are too many to count, so see `Tag`."""

    model: str
    exact: bool
    abstained: bool
    audit: bool
    level: int


class Tag(msgspec.Struct, frozen=True, array_like=True, tag="tag"):
    """A label that was true of a `SetVerdict`'s document, or given to it, or both."""

    model: str
    label: str | None  # None: any that are not the model's classes
    true: bool
    given: bool | None  # None: the model abstained
    audit: bool
    level: int


class Unmatched(msgspec.Struct, frozen=True, array_like=True, tag="unmatched"):
    """Feedback whose label has not been seen."""


class Labelled(msgspec.Struct, frozen=True, array_like=True, tag="labelled"):
    """A document, by its likeliest label."""

    model: str
    label: str | None


class ConfidenceSum(msgspec.Struct, frozen=True, array_like=True, tag="confidence"):
    """In units of 1/SCALE, over the documents that got an answer, and not from a rule."""

    model: str


class KnownSum(msgspec.Struct, frozen=True, array_like=True, tag="known"):
    """Shares of known words, in units of 1/SCALE, over all documents."""

    model: str


class Opinion(msgspec.Struct, frozen=True, array_like=True, tag="opinion"):
    """What a model said of a document that the other model of a rollout served."""

    model: str
    label: str | None


class OpinionConfidenceSum(msgspec.Struct, frozen=True, array_like=True, tag="opinion confidence"):
    """In units of 1/SCALE, over the opinions that name a label."""

    model: str


class Remark(msgspec.Struct, frozen=True, array_like=True, tag="remark"):
    """More about a document that a `Labelled` or an `Opinion` counts."""

    model: str
    served: bool
    # It has this further label; it has none, and is no abstention; or a rule decided its answer,
    # or its abstention.
    kind: Literal["further", "untagged", "ruled", "ruled out"]
    label: str | None = None


class Agreement(msgspec.Struct, frozen=True, array_like=True, tag="agreement"):
    """A document that each model of a rollout answered, with classes that both have."""

    rollout: str
    same: bool


class Pair(msgspec.Struct, frozen=True, array_like=True, tag="pair"):
    """A document that two models scored. It counts for the whole rollout, not in a window."""

    rollout: str
    served_by: str
    served_right: bool | float
    other_right: bool | float


class GradedPair(Pair, frozen=True, tag="graded pair"):
    """Where an answer can be partly right, each model gets the document's F1."""


# Sums are integers so that an emptied window returns to exactly nothing.
SCALE = 10_000

Cell = (
    Verdict
    | SetVerdict
    | Tag
    | Unmatched
    | Labelled
    | ConfidenceSum
    | KnownSum
    | Opinion
    | OpinionConfidenceSum
    | Remark
    | Agreement
    | Pair
    | GradedPair
)
Counts = Mapping[Cell, int]
Change = tuple[int, Cell, int]  # a time, a cell of the buckets that hold it, and what to add

_CELL = msgspec.json.Decoder(Cell)
_PAIR = msgspec.json.Decoder(Pair | GradedPair)
_TOTALS_KEPT_SECONDS = 30 * 86_400

_ADD = """
local function add(key, field, amount)
  if redis.call('HINCRBY', key, field, amount) == 0 then redis.call('HDEL', key, field) end
end
"""

_LUA_WINDOWS = ", ".join(f"['{name}'] = {w.bucket_seconds}" for name, w in WINDOWS.items())

# Defines count(), for a script that counts atomically with writes of its own. `times` says how
# often each result of `encode_changes` applies.
COUNT_LUA = f"""{_ADD}
local function count(prefix, now, times)
  local sums = {{}}
  for changes, repeats in pairs(times) do
    for _, change in ipairs(cjson.decode(changes)) do
      local place, cell, amount = unpack(change)
      sums[place] = sums[place] or {{}}
      sums[place][cell] = (sums[place][cell] or 0) + amount * repeats
    end
  end
  for place, cells in pairs(sums) do
    local keys = {{}}
    if type(place) == 'string' then
      keys = {{prefix .. place}}
    else
      for window, seconds in pairs({{{_LUA_WINDOWS}}}) do
        local total, start = prefix .. 'window:' .. window, place - place % seconds
        -- Only the present bucket may be opened: a correction must not revive one that aged out.
        if place == now then redis.call('ZADD', total .. ':buckets', start, start) end
        if redis.call('ZSCORE', total .. ':buckets', start) then
          table.insert(keys, total)
          table.insert(keys, total .. ':' .. start)
        end
      end
    end
    for _, key in ipairs(keys) do
      for cell, amount in pairs(cells) do add(key, cell, amount) end
    end
    if type(place) == 'string' then redis.call('EXPIRE', keys[1], {_TOTALS_KEPT_SECONDS}) end
  end
end
"""

# KEYS: the window, its index of buckets, and the buckets that have aged out. ARGV: their starts.
_READ_LUA = f"""{_ADD}
local window = KEYS[1]
for at, start in ipairs(ARGV) do
  local cells = redis.call('HGETALL', KEYS[at + 2])
  -- Deleting comes first: a full Redis then lets the script go on.
  redis.call('UNLINK', KEYS[at + 2])
  redis.call('ZREM', KEYS[2], start)
  for i = 1, #cells, 2 do add(window, cells[i], 0 - cells[i + 1]) end
end
return cjson.encode(redis.call('HGETALL', window))
"""


def key_prefix(namespace: str) -> str:
    """Start every key of the monitor. The number is the format's version."""
    return f"{namespace}:quality:1:"


def encode_changes(changes: Iterable[Change]) -> bytes:
    """Give each change its place: a time, for the windows, or the name of a total."""
    rows: list[tuple[int | str, str, int]] = []
    for at, cell, amount in changes:
        place = f"pairs:{cell.rollout}" if isinstance(cell, Pair) else at
        rows.append((place, msgspec.json.encode(cell).decode(), amount))
        if isinstance(cell, Labelled):
            rows.append(("totals", "labelled", amount))
    return msgspec.json.encode(rows)


def counted_keys(prefix: str, changes: Iterable[Change]) -> list[str]:
    """List the keys that count() may touch for these changes: a script must declare them."""
    places = {f"pairs:{cell.rollout}" if isinstance(cell, Pair) else at for at, cell, _ in changes}
    names = {"totals", *(place for place in places if isinstance(place, str))}
    for window, (_, seconds) in WINDOWS.items():
        starts = {at - at % seconds for at in places if not isinstance(at, str)}
        names |= {f"window:{window}", *(f"window:{window}:{end}" for end in ["buckets", *starts])}
    return [prefix + name for name in names]


class Windows:
    """Reads the counts. The join writes them, in the same step as its own state."""

    def __init__(self, redis: Redis, namespace: str) -> None:
        self._redis = redis
        self._prefix = key_prefix(namespace)
        self._read = redis.register_script(_READ_LUA)

    def read(self, window: str, now: float) -> dict[Cell, int]:
        """Return the counts of the window's length, plus at most one bucket.

        What is older is dropped for every reader, so `now` must come from Redis's clock.
        """
        seconds, bucket_seconds = WINDOWS[window]
        total = f"{self._prefix}window:{window}"
        old: Any = self._redis.zrangebyscore(
            f"{total}:buckets", "-inf", now - seconds - bucket_seconds
        )
        keys = [total, f"{total}:buckets", *(f"{total}:{start.decode()}" for start in old)]
        reply = self._read(keys, old)
        # One JSON reply parses far faster than thousands of Redis strings.
        flat = list(msgspec.json.decode(reply))
        return {_CELL.decode(cell): int(n) for cell, n in zip(flat[::2], flat[1::2], strict=True)}

    def pairs(self, rollout: str) -> dict[Pair, int]:
        cells = self._redis.hgetall(f"{self._prefix}pairs:{rollout}")
        return {_PAIR.decode(cell): int(n) for cell, n in cells.items()}

    def labelled(self) -> int:
        """Count the label messages that all monitors have read."""
        return int(self._redis.hget(f"{self._prefix}totals", "labelled") or 0)


def read_windows(registry: Registry) -> dict[str, Counts]:
    """Return each window's counts as of now, shortest first."""
    windows, now = Windows(registry.redis, registry.namespace), registry.now()
    with reaching(registry.redis):
        return {window: windows.read(window, now) for window in WINDOWS}
