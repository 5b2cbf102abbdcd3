"""What the feedback join remembers of each id, within a time limit and a size limit.

Past the size limit the join keeps a random sample of ids, and every monitor must agree on which.
So an id is stored under its 64-bit hash, and the number of leading zeros in the hash is its *tier*:
half of all ids are in tier 0, a quarter in tier 1, and so on.

A *shelf* holds the entries that one pool took in during one period, as one Redis hash for each
tier. Its *level* is the lowest tier that it still holds, so it keeps one id in 2**level. Neither
limit has to visit entries: an expired shelf is deleted whole, and when the join is full, the
largest shelf deletes its lowest tier, which frees half of it.
"""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from itertools import chain
from typing import NamedTuple, cast

import msgspec
import numpy as np
from redis import Redis

from textcls.kernels.arrays import I64, U64
from workers.store.windows import COUNT_LUA, Change, counted_keys, encode_changes, key_prefix

TOP_TIER = 32


class Pool(StrEnum):
    LABELS = "labels"
    REVIEW = "review"  # labels that were sent for review
    FEEDBACK = "feedback"  # feedback that came before its label


class Shelf(msgspec.Struct, frozen=True):
    level: int = 0  # holds the ids of this tier and above: one in 2**level
    size: int = 0


class Stored(NamedTuple):
    shelf: str
    entry: bytes


class Swap(NamedTuple):
    """If an id's entry is `expected`, store `new` and count `changes`. None is no entry."""

    expected: Stored | None
    new: Stored | None
    changes: list[Change]


# A shelf is named POOL:EXPIRY, and the Redis hash `shelves` holds each one's level. tidy() deletes
# expired shelves, thins the largest until all fit, and returns each one's level and size. A review
# shelf counts as an eighth of its size there: its labels are the likeliest to get feedback.
# A caller that has not declared every shelf's keys gets the shelves alone, and nothing is done.
_SHELVES_LUA = f"""
local prefix, now, capacity = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
local index = KEYS[1]
local function key(shelf, tier) return prefix .. 'join:' .. shelf .. ':' .. tier end

local declared, named, all_declared = {{}}, {{}}, true
for _, name in ipairs(KEYS) do declared[name] = true end
local levels = redis.call('HGETALL', index)
for i = 1, #levels, 2 do
  named[levels[i]] = {{level = tonumber(levels[i + 1])}}
  all_declared = all_declared and declared[key(levels[i], 0)]
end
if not all_declared then return {{cjson.encode(named)}} end

local function tidy()
  local shelves, total, listed = {{}}, 0, redis.call('HGETALL', index)
  for i = 1, #listed, 2 do
    local name, shelf = listed[i], {{level = tonumber(listed[i + 1]), size = 0}}
    if tonumber(string.match(name, '%d+$')) <= now then
      for tier = shelf.level, {TOP_TIER} do redis.call('UNLINK', key(name, tier)) end
      redis.call('HDEL', index, name)
    else
      for tier = shelf.level, {TOP_TIER} do
        shelf.size = shelf.size + redis.call('HLEN', key(name, tier))
      end
      shelves[name], total = shelf, total + shelf.size
    end
  end
  while total > capacity do
    local fullest, most = nil, 0
    for name, shelf in pairs(shelves) do
      local size = string.find(name, '^{Pool.REVIEW}') and shelf.size / 8 or shelf.size
      if size > most then fullest, most = name, size end
    end
    local shelf = shelves[fullest]
    local dropped = redis.call('HLEN', key(fullest, shelf.level))
    redis.call('UNLINK', key(fullest, shelf.level))
    shelf.level, shelf.size, total = shelf.level + 1, shelf.size - dropped, total - dropped
    redis.call('HSET', index, fullest, shelf.level)
  end
  return shelves
end
"""

_TIDY_LUA = _SHELVES_LUA + "return {cjson.encode(tidy()), {}}"

# ARGV: 1-3 as above; 4, the levels that the caller planned with; 5, counts to add in any case;
# 6, the number of swaps. Then five values for each swap: the expected shelf and entry, the new
# shelf and entry, and its counts. Then pairs of a tier and its ids, each id packed as 8 bytes of
# hash and 4 of its swap's number. The reply is the shelves and the entries that were not as
# expected, or the shelves alone if the caller's levels are out of date.
_SWAP_LUA = f"""{_SHELVES_LUA}{COUNT_LUA}
local shelves, assumed = tidy(), cjson.decode(ARGV[4])
local stale = false
for name, shelf in pairs(shelves) do stale = stale or shelf.level ~= (assumed[name] or 0) end
for name, level in pairs(assumed) do stale = stale or (level > 0 and not shelves[name]) end
if stale then return {{cjson.encode(shelves)}} end

local ARGV, read = ARGV, struct.unpack
local times, surprises = {{[ARGV[5]] = 1}}, {{}}
for chunk = 7 + 5 * ARGV[6], #ARGV, 2 do
  local tier, packed = tonumber(ARGV[chunk]), ARGV[chunk + 1]
  local ids, swaps, found_on, found, writes = {{}}, {{}}, {{}}, {{}}, {{}}
  for i = 1, #packed / 12 do ids[i], swaps[i] = read('<c8I4', packed, 12 * i - 11) end
  for name, shelf in pairs(shelves) do
    if shelf.size > 0 and shelf.level <= tier then
      local entries = redis.call('HMGET', key(name, tier), unpack(ids))
      for i = 1, #ids do
        if entries[i] then found_on[i], found[i] = name, entries[i] end
      end
    end
  end
  for i = 1, #ids do
    local swap, shelf, entry = 7 + 5 * swaps[i], found_on[i] or '', found[i] or ''
    if shelf ~= ARGV[swap] or entry ~= ARGV[swap + 1] then
      table.insert(surprises, {{ids[i], shelf, entry}})
    elseif ARGV[swap + 2] ~= '' then
      local fields, changes = writes[ARGV[swap + 2]], ARGV[swap + 4]
      if not fields then
        fields = {{size = 0}}
        writes[ARGV[swap + 2]] = fields
      end
      local size = fields.size + 2
      fields.size, fields[size - 1], fields[size] = size, ids[i], ARGV[swap + 3]
      times[changes] = (times[changes] or 0) + 1
    end
  end
  for shelf, fields in pairs(writes) do
    redis.call('HSETNX', index, shelf, 0)
    redis.call('HSET', key(shelf, tier), unpack(fields))
  end
end
count(prefix, now, times)
return {{cjson.encode(tidy()), surprises}}
"""

# Lua passes at most 8,000 arguments to a command.
_IDS_PER_COMMAND = 1_000
_NOTHING = Stored("", b"")
_SHELVES = msgspec.json.Decoder(dict[str, Shelf])
_TIER_STARTS = np.array([1 << bit for bit in range(64 - TOP_TIER, 64)], np.uint64)


def tiers_of(id_hashes: U64) -> I64:
    """Count each hash's leading zero bits, up to TOP_TIER."""
    return TOP_TIER - np.searchsorted(_TIER_STARTS, id_hashes, "right")


class JoinStore:
    """Compare-and-set over many ids at once. Each thread needs its own."""

    def __init__(self, redis: Redis, namespace: str, *, seconds: int, capacity: int) -> None:
        self._redis, self._prefix = redis, key_prefix(namespace)
        self._seconds = seconds
        self.capacity = capacity
        self._swap = redis.register_script(_SWAP_LUA)
        self._tidy = redis.register_script(_TIDY_LUA)
        self._shelves: dict[str, Shelf] = {}

    def open_shelf(self, pool: Pool, now: int) -> str:
        """Name the shelf for new entries. It expires a whole time limit after its period ends."""
        return f"{pool}:{(now // self._seconds + 2) * self._seconds}"

    def level(self, shelf: str) -> int:
        """Return a shelf's level as last seen. `swap` does nothing if it has changed since."""
        return self._shelves[shelf].level if shelf in self._shelves else 0

    def pool(self, pool: Pool) -> Shelf:
        """Sum up a pool's shelves as last seen: the highest level, and the total size."""
        shelves = [shelf for name, shelf in self._shelves.items() if name.startswith(pool)]
        return Shelf(max((s.level for s in shelves), default=0), sum(s.size for s in shelves))

    def tidy(self, now: int) -> None:
        """Apply both limits, and look at the shelves afresh."""
        done = None
        while not done:
            shelves, *done = self._tidy(self._keys(), [self._prefix, now, self.capacity])
            self._shelves = _SHELVES.decode(shelves)

    def _keys(self, *written: str) -> list[str]:
        """The index, and each tier of the shelves that were last seen or will be written."""
        shelves, tiers = {*self._shelves, *written}, range(TOP_TIER + 1)
        keys = (f"{self._prefix}join:{shelf}:{tier}" for shelf in shelves for tier in tiers)
        return [f"{self._prefix}shelves", *keys]

    def note_topics(self, topics: Iterable[str]) -> None:
        """Remember the topics that labels name, for as long as their entries may be kept."""
        with self._redis.pipeline() as writes:
            writes.sadd(self._prefix + "topics", *topics)
            writes.expire(self._prefix + "topics", 2 * self._seconds)
            writes.execute()

    def topics(self) -> set[str]:
        found = cast(set[bytes], self._redis.smembers(self._prefix + "topics"))
        return {topic.decode() for topic in found}

    def holds(self, ids: U64, now: int) -> list[bool]:
        """Tell which ids have an entry."""
        choices, found = np.zeros(len(ids), np.int64), None
        while found is None:
            found = self.swap(ids, choices, [Swap(None, None, [])], [], now)
        return [id_ in found for id_ in ids.tolist()]

    def swap(
        self, ids: U64, choices: I64, swaps: Sequence[Swap], also: Sequence[Change], now: int
    ) -> dict[int, Stored | None] | None:
        """Try `swaps[choices[i]]` on each of the distinct `ids`, and count `also`, in one step.

        Return the entries that were not as expected, which are left alone. Return None, having
        done nothing, if a level has changed or a shelf is new to us.
        """
        levels = msgspec.json.encode({name: s.level for name, s in self._shelves.items()})
        args: list[str | bytes | int] = [self._prefix, now, self.capacity, levels]
        args += encode_changes(also), len(swaps)
        for expected, new, changes in swaps:
            args += *(expected or _NOTHING), *(new or _NOTHING), encode_changes(changes)
        rows, tiers = np.empty(len(ids), "<u8,<u4"), tiers_of(ids)
        rows["f0"], rows["f1"] = ids, choices
        for tier in np.unique(tiers).tolist():
            members = rows[tiers == tier]
            for start in range(0, len(members), _IDS_PER_COMMAND):
                args += tier, members[start : start + _IDS_PER_COMMAND].tobytes()
        keys = self._keys(*(swap.new.shelf for swap in swaps if swap.new))
        keys += counted_keys(self._prefix, chain(also, *(swap.changes for swap in swaps)))
        shelves, *done = self._swap(keys, args)
        self._shelves = _SHELVES.decode(shelves)
        if not done:
            return None
        return {
            int.from_bytes(packed, "little"): Stored(shelf.decode(), entry) if shelf else None
            for packed, shelf, entry in done[0]
        }
