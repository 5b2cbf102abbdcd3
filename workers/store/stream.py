"""Term counts of the stream: workers add packed deltas, and the monitor folds them into one sum.

Each partition has a mark: the highest offset counted. It moves in the same transaction that adds
a delta, and only documents above it count, so no replay or retry counts a document twice.
Beside a mark is the id of its topic: one that is deleted and made again starts without marks.
"""

import struct
from dataclasses import dataclass

import numpy as np
from redis.client import Pipeline

from textcls.features.rows import TermRows
from textcls.features.statistics import Statistics
from textcls.kernels.arrays import I64
from textcls.model.fitted import Model
from workers.store.connection import reaching, transact
from workers.store.packing import pack, unpack
from workers.store.registry import Registry

MAX_DELTAS = 32
DELTA_SECONDS = 3_600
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

    def add(
        self,
        terms: TermRows,
        topic: str,
        partitions: I64,
        offsets: I64,
        topic_id: str = "",
        rows: I64 | None = None,
    ) -> int:
        """Count the documents that no worker has counted, and return how many they are.

        `rows` tells apart the documents of one message, which must all be among these.
        """
        numbers, places = np.unique(partitions, return_inverse=True)
        keys = [self._registry.key("counted", topic, number) for number in numbers]
        id_keys = [f"{key}:topic-id" for key in keys]
        distinct = np.zeros(len(offsets), np.bool_)
        sources = offsets * len(keys) + places
        if rows is not None and rows.any():
            sources = np.unique(sources, return_inverse=True)[1] * (rows.max() + 1) + rows
        distinct[np.unique(sources, return_index=True)[1]] = True

        def count(writes: Pipeline) -> int:
            marks = np.array([int(mark or -1) for mark in self._redis.mget(keys)], np.int64)
            if topic_id:
                marks[
                    [known not in (None, topic_id.encode()) for known in self._redis.mget(id_keys)]
                ] = -1
                for key in id_keys:
                    writes.set(key, topic_id, ex=MARK_SECONDS)
            fresh = distinct & (offsets > marks[places])
            if documents := int(fresh.sum()):
                np.maximum.at(marks, places, offsets)
                for key, mark in zip(keys, marks.tolist(), strict=True):
                    writes.set(key, mark, ex=MARK_SECONDS)
                delta = StreamCounts(self._model.tally(terms, fresh), documents, 0)
                writes.rpush(self._deltas, _encode(delta))
                writes.ltrim(self._deltas, -MAX_DELTAS, -1)
                writes.expire(self._deltas, DELTA_SECONDS)
            return documents

        return transact(self._redis, keys, count)

    def read(self) -> StreamCounts | None:
        with reaching(self._redis):
            data = self._redis.get(self._sum)
        return self._decode(data) if isinstance(data, bytes) else None

    def fold(self, half_life: float) -> StreamCounts | None:
        """Decay the sum and add the waiting deltas. Return it, or None if none was waiting."""
        with reaching(self._redis), self._redis.pipeline() as transaction:
            transaction.lrange(self._deltas, 0, -1)
            transaction.delete(self._deltas)
            deltas = transaction.execute()[0]

        def add(writes: Pipeline) -> StreamCounts:
            now, old = self._registry.now(), self.read()
            total, counts, documents = 0.0, np.zeros(len(self._model.idf)), 0
            if old:
                left = 0.5 ** (max(now - old.at, 0) / half_life)
                total, counts = left * old.statistics.total, left * old.statistics.counts
                documents = old.documents
            for delta in map(self._decode, deltas):
                total += delta.statistics.total
                counts += delta.statistics.counts
                documents += delta.documents
            result = StreamCounts(Statistics(total, counts), documents, now)
            # After 20 half-lives a millionth is left.
            writes.set(self._sum, _encode(result), ex=int(20 * half_life) + 60)
            return result

        return transact(self._redis, [self._sum], add) if deltas else None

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
