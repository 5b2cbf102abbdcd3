"""What a member of a consumer group does whichever client it runs on."""

import time
from abc import ABC, abstractmethod
from contextlib import ExitStack

from workers.kafka.topic_watch import TopicWatch
from workers.messages.records import Batch, Offsets

_POSITIONS_SECONDS = 1.0


class Member(ABC):
    """The shared half of the port's `Consumer`."""

    def __init__(self, watch: TopicWatch) -> None:
        self.topic_ids = watch.ids
        self.confirmed: Offsets = {}
        self._watch = watch
        self._closing = ExitStack()
        self._closing.enter_context(watch)
        self._reported: Offsets = {}
        self._reported_at = time.monotonic()

    def poll(self, max_records: int, timeout: float) -> Batch:
        batch = self._read(max_records, timeout)
        self._watch.check(has_records=bool(batch))
        return batch

    def progress(self, batch: Batch) -> Offsets:
        offsets = batch.next_offsets()
        if time.monotonic() - self._reported_at > _POSITIONS_SECONDS:
            self._reported_at = time.monotonic()
            known = self._reported | offsets
            offsets |= {p: at for p, at in self._positions().items() if at > known.get(p, -1)}
        self._reported |= offsets
        return offsets

    def verify_topics(self) -> None:
        self._watch.verify()

    def close(self) -> None:
        self._closing.close()

    @abstractmethod
    def _read(self, max_records: int, timeout: float) -> Batch: ...

    @abstractmethod
    def _positions(self) -> Offsets:
        """Return offsets before which `_read` has nothing more to give, for partitions held."""
