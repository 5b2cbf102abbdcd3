"""What the feedback join remembers of each id, within a time limit and a size limit.

An id is known by its 64-bit hash, and the hash's leading zeros are its tier: half of all ids are
in tier 0, a quarter in tier 1, and so on. Entries stand on shelves, one for each pool and period,
and each tier of a shelf is one Redis hash. Both limits therefore cost one UNLINK: an old shelf goes
whole, and a full one drops its lowest tier, which raises its level and halves its sample of ids.
"""

from array import array
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

import msgspec
from redis import Redis

from workers.store.windows import COUNT_LUA, Changes, encode_changes, key_prefix

TOP_TIER = 32


class Pool(StrEnum):
    LABELS = "labels"
    REVIEW = "review"  # labels that were sent for review: thinned last
    FEEDBACK = "feedback"  # feedback that came before its label


class Shelf(msgspec.Struct, frozen=True):
    level: int = 0  # holds the ids of this tier and above: one in 2**level
    size: int = 0


class Stored(NamedTuple):
    shelf: str
    entry: bytes


class Write(NamedTuple):
    """Replace one entry by another for some ids of one tier. None is no entry."""

    tier: int
    ids: list[int]
    expected: Stored | None
    new: Stored | None


# A shelf is named POOL:EXPIRY. The hash `shelves` holds each one's level.
_SHELVES_LUA = f"""
local prefix, now, capacity = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
local index = prefix .. 'shelves'
local function key(shelf, tier) return prefix .. 'join:' .. shelf .. ':' .. tier end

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

_TIDY_LUA = _SHELVES_LUA + "return cjson.encode(tidy())"

_COMMIT_LUA = f"""{_SHELVES_LUA}{COUNT_LUA}
local shelves, assumed = tidy(), cjson.decode(ARGV[4])
local stale = false
for name, shelf in pairs(shelves) do stale = stale or shelf.level ~= (assumed[name] or 0) end
for name, level in pairs(assumed) do stale = stale or (level > 0 and not shelves[name]) end

local writes, surprises = {{}}, {{}}
for i = 6, #ARGV, 6 do
  local tier, packed, expected_shelf, expected = unpack(ARGV, i, i + 3)
  local ids, found_on, found = {{}}, {{}}, {{}}
  for j = 1, #packed / 8 do ids[j] = string.sub(packed, 8 * j - 7, 8 * j) end
  for name, shelf in pairs(shelves) do
    if shelf.size > 0 and shelf.level <= tonumber(tier) then
      local entries = redis.call('HMGET', key(name, tier), unpack(ids))
      for j = 1, #ids do
        if entries[j] then found_on[j], found[j] = name, entries[j] end
      end
    end
  end
  for j = 1, #ids do
    if (found_on[j] or '') ~= expected_shelf or (found[j] or '') ~= expected then
      surprises[#surprises + 1] = {{ids[j], found_on[j] or '', found[j] or ''}}
    end
  end
  writes[i] = ids
end
if stale or #surprises > 0 then return {{0, cjson.encode(shelves), surprises}} end

for i, ids in pairs(writes) do
  local shelf, entry = ARGV[i + 4], ARGV[i + 5]
  if shelf ~= '' then
    local fields = {{}}
    for j = 1, #ids do fields[2 * j - 1], fields[2 * j] = ids[j], entry end
    redis.call('HSET', key(shelf, ARGV[i]), unpack(fields))
    redis.call('HSETNX', index, shelf, 0)
  end
end
count(prefix, ARGV[5])
return {{1, cjson.encode(tidy()), {{}}}}
"""

# Lua passes at most 8,000 arguments to a command.
_IDS_PER_COMMAND = 2_000
_NOTHING = Stored("", b"")
_SHELVES = msgspec.json.Decoder(dict[str, Shelf])


def tier_of(id_hash: int) -> int:
    return 64 - (id_hash | 1 << (63 - TOP_TIER)).bit_length()


class JoinStore:
    """Compare-and-set over many ids at once. Each thread needs its own."""

    def __init__(self, redis: Redis, namespace: str, *, seconds: int, capacity: int) -> None:
        self._prefix = key_prefix(namespace)
        self._seconds = seconds
        self._capacity = capacity
        self._commit = redis.register_script(_COMMIT_LUA)
        self._tidy = redis.register_script(_TIDY_LUA)
        self._shelves: dict[str, Shelf] = {}

    def open_shelf(self, pool: Pool, now: int) -> str:
        """Name the shelf for new entries. It lasts for one to two time limits from now."""
        return f"{pool}:{(now // self._seconds + 2) * self._seconds}"

    def level(self, shelf: str) -> int:
        """Return a shelf's level as last seen. `commit` fails if it has changed since."""
        return self._shelves[shelf].level if shelf in self._shelves else 0

    def pool(self, pool: Pool) -> Shelf:
        """Sum up a pool's shelves as last seen: the highest level, and the total size."""
        shelves = [shelf for name, shelf in self._shelves.items() if name.startswith(pool)]
        return Shelf(max((s.level for s in shelves), default=0), sum(s.size for s in shelves))

    def tidy(self, now: int) -> None:
        """Apply both limits, and look at the shelves afresh."""
        self._shelves = _SHELVES.decode(self._tidy(args=[self._prefix, now, self._capacity]))

    def commit(
        self, writes: Sequence[Write], changes: Changes, now: int
    ) -> dict[int, Stored | None] | None:
        """Store the entries and count the changes, all or nothing.

        Return None when done. If an entry or a level was not as expected, change nothing and
        return the entries that differed.
        """
        levels = msgspec.json.encode({name: s.level for name, s in self._shelves.items()})
        args: list[str | bytes | int] = [self._prefix, now, self._capacity, levels]
        args.append(encode_changes(changes, now))
        for tier, ids, expected, new in writes:
            for start in range(0, len(ids), _IDS_PER_COMMAND):
                packed = array("Q", ids[start : start + _IDS_PER_COMMAND]).tobytes()
                args += (tier, packed, *(expected or _NOTHING), *(new or _NOTHING))
        done, shelves, surprises = self._commit(args=args)
        self._shelves = _SHELVES.decode(shelves)
        if done:
            return None
        return {
            array("Q", packed)[0]: Stored(shelf.decode(), entry) if shelf else None
            for packed, shelf, entry in surprises
        }
