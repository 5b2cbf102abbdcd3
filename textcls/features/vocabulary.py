"""The terms that a model knows, and the hash table that numbers them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from textcls.errors import InputError
from textcls.features.views import LONGEST_SPAN, TAIL, VIEWS, ZONE, Occurrences
from textcls.kernels.arrays import I64, U8, U32, U64, are_flat, are_offsets, offsets_of, require
from textcls.kernels.compiling import kernel
from textcls.kernels.lanes import AHEAD, prefetch
from textcls.kernels.positions import positions
from textcls.text.normaliser import to_string

# A slot holds 38 bits of a key's hash above its term's id + 1, or 0 if it is free.
_ID_MASK = np.uint64((1 << 26) - 1)
_ONE, _HALF, _MIXER = np.uint64(1), np.uint64(32), np.uint64(0xFF51AFD7ED558CCD)
UNKNOWN = np.uint32(0xFFFFFFFF)


@dataclass(frozen=True)
class Vocabulary:
    """Terms in order of zone, then of falling frequency, so that hot rows lie together."""

    keys: U64
    sources: U8
    spelling: U32  # the text in which each term was first seen
    offsets: I64

    def __post_init__(self) -> None:
        require(
            are_flat(self.keys, self.spelling)
            and 0 < len(self.keys) < _ID_MASK
            and self.sources.shape == self.keys.shape
            and (self.sources % ZONE < len(VIEWS)).all()
            and self.sources.max() // ZONE <= TAIL
            and are_offsets(self.offsets, len(self.spelling))
            and len(self.offsets) == len(self.keys) + 1,
            "vocabulary",
        )

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def _table(self) -> U64:
        return _make_table(self.keys, len(self.keys))

    def ids_of(self, keys: U64) -> U32:
        return _look_up(self._table, keys)

    def spell(self, term: int) -> str:
        return to_string(self.spelling[self.offsets[term] : self.offsets[term + 1]])

    def take(self, terms: I64) -> Vocabulary:
        spelling, lengths = _gather(self.spelling, self.offsets[terms], self.offsets[terms + 1])
        return Vocabulary(self.keys[terms], self.sources[terms], spelling, offsets_of(lengths))


class VocabularyBuilder:
    """Numbers terms as it first meets them."""

    def __init__(self) -> None:
        self._parts: list[tuple[U64, U8, U32, I64]] = []
        self._table = np.zeros(1, np.uint64)
        self.size = 0

    def add(self, codes: U32, found: Occurrences, sources: U8) -> U32:
        """Return the id of each occurrence."""
        room = self.size + len(found.keys)
        if room >= _ID_MASK:
            raise InputError("the corpus has over 67 million distinct terms: use fewer views")
        if 2 * room >= len(self._table):
            keys = np.concatenate([found.keys[:0], *(part[0] for part in self._parts)])
            self._table = _make_table(keys, room)
        ids, new = _insert(self._table, found.keys, self.size)
        columns = np.searchsorted(found.offsets[:, 1:].ravel(), new, "right") % len(sources)
        starts, ends = found.starts[new].astype(np.int64), found.ends[new].astype(np.int64)
        self._parts.append((found.keys[new], sources[columns], *_gather(codes, starts, ends)))
        self.size += len(new)
        return ids

    def finish(self) -> Vocabulary:
        keys, sources, spelling, lengths = map(np.concatenate, zip(*self._parts, strict=True))
        return Vocabulary(keys, sources, spelling, offsets_of(lengths))


def _make_table(keys: U64, room: int) -> U64:
    """At most 40% full: an emptier table is hardly faster."""
    table = np.zeros(1 << (5 * room // 2).bit_length(), np.uint64)
    _insert(table, keys, 0)
    return table


@kernel
def _mix(keys: U64) -> U64:
    """Hash the keys, with zeros after them for loops that read ahead."""
    hashes = np.empty(len(keys) + AHEAD, np.uint64)
    for i in range(len(keys)):
        mixed = (keys[i] ^ keys[i] >> _HALF) * _MIXER
        hashes[i] = mixed ^ mixed >> _HALF
    hashes[len(keys) :] = 0
    return hashes


@kernel
def _id_in(entry: np.uint64) -> np.uint32:
    """UNKNOWN, for a free slot."""
    return np.uint32((entry & _ID_MASK) - _ONE)


@kernel
def _is_another(entry: np.uint64, hashed: np.uint64) -> bool:
    return bool(min(entry, entry ^ hashed) > _ID_MASK)


@kernel
def _probe(table: U64, hashed: np.uint64) -> np.uint64:
    """Return the slot where a key is or would go."""
    mask = np.uint64(len(table) - 1)
    slot = hashed & mask
    while _is_another(table[slot], hashed):
        slot = (slot + _ONE) & mask
    return slot


@kernel
def _look_up(table: U64, keys: U64) -> U32:
    """Try every key's first slot, which needs no branch, and then probe on for those left."""
    ids, hashes = np.empty(len(keys), np.uint32), _mix(keys)
    mask, collided = np.uint64(len(table) - 1), np.empty(len(keys), np.bool_)
    for i in range(len(keys)):
        prefetch(table, hashes[i + AHEAD] & mask)
        entry = table[hashes[i] & mask]
        ids[i], collided[i] = _id_in(entry), _is_another(entry, hashes[i])
    for i in positions(collided):
        ids[i] = _id_in(table[_probe(table, hashes[i])])
    return ids


@kernel
def _insert(table: U64, keys: U64, size: int) -> tuple[U32, I64]:
    """Return each key's id, and where the keys that were new stand."""
    ids, new = np.empty(len(keys), np.uint32), np.empty(len(keys), np.int64)
    added, hashes = 0, _mix(keys)
    for i in range(len(keys)):
        prefetch(table, hashes[i + AHEAD] & np.uint64(len(table) - 1))
        slot = _probe(table, hashes[i])
        if not table[slot]:
            new[added] = i
            added += 1
            table[slot] = hashes[i] & ~_ID_MASK | np.uint64(size + added)
        ids[i] = _id_in(table[slot])
    return ids, new[:added]


@kernel
def _gather(codes: U32, starts: I64, ends: I64) -> tuple[U32, I64]:
    lengths = np.empty(len(starts), np.int64)
    for i in range(len(starts)):
        lengths[i] = min(ends[i] - starts[i], LONGEST_SPAN)
    gathered, n = np.empty(lengths.sum(), np.uint32), 0
    for i in range(len(starts)):
        for at in range(starts[i], starts[i] + lengths[i]):
            gathered[n] = codes[at]
            n += 1
    return gathered, lengths
