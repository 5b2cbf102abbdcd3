"""Term counts of the stream: workers add packed deltas, and the monitor folds them into one sum.

Each partition has a mark: the highest offset counted. It moves in the same transaction that adds
a delta, and only documents above it count, so no replay or retry counts a document twice.
"""

import struct
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from redis import WatchError

from textcls.arrays import I64
from textcls.features.rows import TermRows
from textcls.features.statistics import Statistics
from textcls.model import Model
from workers.store.connection import reaching
from workers.store.packing import pack, unpack
from workers.store.registry import Registry

MAX_DELTAS = 32
DELTA_SECONDS = 3_600
# Also how long a topic that was deleted and created again goes uncounted.
MARK_SECONDS = 30 * 86_400
_HEADER = struct.Struct("<dqdq")


@dataclass(frozen=True, slots=True)
class StreamCounts:
    statistics: Statistics  # decayed until `at`
    documents: int  # not decayed
    at: float


class Stream:
    def __init__(self, registry: Registry, model: Model) -> None:
        self._registry, self._redis, self._model = registry, registry.redis, model
        self._deltas = registry.key("stream", model.version, "deltas")
        self._sum = registry.key("stream", model.version, "sum")

    def add(self, terms: TermRows, topic: str, partitions: I64, offsets: I64) -> int:
        """Count the documents that no worker has counted, and return how many they are.

        Counts are a sample, so a delta that meets a conflict or an outage is dropped.
        """
        numbers, places = np.unique(partitions, return_inverse=True)
        keys = [self._registry.key("counted", topic, number) for number in numbers]
        with reaching(self._redis), self._redis.pipeline() as transaction:
            transaction.watch(*keys)
            marks = np.array([int(mark or -1) for mark in self._redis.mget(keys)], np.int64)
            fresh = np.zeros(len(offsets), np.bool_)
            fresh[np.unique(offsets * len(keys) + places, return_index=True)[1]] = True
            fresh &= offsets > marks[places]
            if not (documents := int(fresh.sum())):
                return 0
            np.maximum.at(marks, places, offsets)
            delta = StreamCounts(self._model.tally(terms, fresh), documents, 0)
            transaction.multi()
            for key, mark in zip(keys, marks.tolist(), strict=True):
                transaction.set(key, mark, ex=MARK_SECONDS)
            transaction.rpush(self._deltas, _encode(delta))
            transaction.ltrim(self._deltas, -MAX_DELTAS, -1)
            transaction.expire(self._deltas, DELTA_SECONDS)
            try:
                transaction.execute()
            except WatchError:
                return 0
        return documents

    def read(self) -> StreamCounts | None:
        with reaching(self._redis):
            data = self._redis.get(self._sum)
        return self._decode(data) if isinstance(data, bytes) else None

    def fold(self, half_life: float) -> StreamCounts | None:
        """Decay the sum and add the waiting deltas. Return it, or None if none was waiting."""
        with reaching(self._redis), self._redis.pipeline() as transaction:
            packed = transaction.lrange(self._deltas, 0, -1).delete(self._deltas).execute()[0]
            deltas = [self._decode(data) for data in packed]
            while deltas:
                transaction.watch(self._sum)
                total = _add(self.read(), deltas, self._registry.now(), half_life)
                transaction.multi()
                # After 20 half-lives a millionth is left.
                transaction.set(self._sum, _encode(total), ex=int(20 * half_life) + 60)
                try:
                    transaction.execute()
                    return total
                except WatchError as error:
                    # A lost connection is reported this way too, and may have applied the change.
                    if error.__context__:
                        raise
        return None

    def _decode(self, data: bytes) -> StreamCounts:
        body = unpack(data, f"the stream's counts for model {self._model.version}")
        total, documents, at, size = _HEADER.unpack_from(body)
        ids = np.frombuffer(body, "<u4", size, _HEADER.size)
        counts = np.zeros(len(self._model.idf))
        counts[ids] = np.frombuffer(body, "<f4", size, _HEADER.size + ids.nbytes)
        return StreamCounts(Statistics(total, counts), documents, at)


def _encode(stream: StreamCounts) -> bytes:
    counts = stream.statistics.counts
    ids = np.flatnonzero(counts)
    header = _HEADER.pack(stream.statistics.total, stream.documents, stream.at, len(ids))
    return pack(header + ids.astype("<u4").tobytes() + counts[ids].astype("<f4").tobytes())


def _add(
    old: StreamCounts | None, deltas: Sequence[StreamCounts], now: float, half_life: float
) -> StreamCounts:
    parts = [(1.0, delta) for delta in deltas]
    if old:
        parts.append((0.5 ** (max(now - old.at, 0) / half_life), old))
    total = sum(weight * part.statistics.total for weight, part in parts)
    counts = np.zeros_like(deltas[0].statistics.counts)
    for weight, part in parts:
        counts += weight * part.statistics.counts
    return StreamCounts(Statistics(total, counts), sum(p.documents for _, p in parts), now)
