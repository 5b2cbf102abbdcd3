"""A member of a consumer group, whichever client it runs on.

Neither client notices that its topic was deleted and made again: it reads on from its old position,
and commits that too. So each commit carries the id of the topic that the consumer set out to read,
a commit with another id is not trusted, and a consumer fails once the id has changed.
"""

import logging
import time
from abc import abstractmethod
from collections.abc import Sequence
from contextlib import suppress

from workers.kafka.cluster import Cluster
from workers.kafka.port import KafkaError, is_foreign
from workers.messages.records import Batch, Offsets, Partition
from workers.runtime.background import Background
from workers.runtime.settings import KafkaSettings

_POSITIONS_SECONDS = _WATCH_SECONDS = 1.0
# An answer that is older than this means that the process was frozen, or Kafka out of reach.
_STALE_SECONDS = 2.0
_DELETED = "the topic was deleted; one that is made again is read from the start"

log = logging.getLogger(__name__)


class Consumer(Background):
    """Reads committed records, from the earliest, and watches the topics' ids in the background.

    Partitions change hands only inside `poll`, and after the commits that were started.
    So commit each batch, or start to, before polling again.
    """

    def __init__(
        self, settings: KafkaSettings, group: str, topics: Sequence[str], spread: bool = False
    ) -> None:
        super().__init__("topic watch", _WATCH_SECONDS)
        self.confirmed: Offsets = {}  # from `start_commit`, as later polls hear that it succeeded
        self._settings, self._cluster, self._group = settings, Cluster(settings), group
        self._spread = spread
        self._gone: str | None = None
        self._reported: Offsets = {}
        self._reported_at = self._asked_at = time.monotonic()
        try:
            self.topic_ids = {topic: self._cluster.topic_id(topic) for topic in topics}
            self._join(group, list(topics))
        except KafkaError:
            self._cluster.close()
            raise
        self.start()

    def poll(self, max_records: int, timeout: float) -> Batch:
        """Return what has arrived, waiting up to `timeout` seconds only if nothing has.

        Raises soon after a topic is deleted. A new consumer reads its successor from the start.
        """
        batch = self._read(max_records, timeout)
        if self._gone or (batch and time.monotonic() - self._asked_at > _STALE_SECONDS):
            self.verify_topics()
        return batch

    def progress(self, batch: Batch) -> Offsets:
        """Return what to commit once the last poll's batch, which may be empty, is done.

        Now and then that includes partitions with no record in it, whose position has passed
        aborted records or transaction markers, or was never committed.
        """
        offsets = batch.next_offsets()
        if time.monotonic() - self._reported_at > _POSITIONS_SECONDS:
            self._reported_at = time.monotonic()
            known = self._reported | offsets
            offsets |= {p: at for p, at in self._positions().items() if at > known.get(p, -1)}
        self._reported |= offsets
        return offsets

    def verify_topics(self) -> None:
        """Raise unless every record so far came from the topics in `topic_ids`."""
        now = time.monotonic()
        for topic, known in self.topic_ids.items():
            if known and not self._gone and self._cluster.topic_id(topic) != known:
                self._gone = topic
                log.warning(_DELETED, extra={"topic": topic})
        if self._gone:
            raise KafkaError(f"Kafka: {self._gone} was deleted")
        self._asked_at = now

    def step(self) -> None:
        # A deletion or an outage is for `poll` to report.
        with suppress(KafkaError):
            self.verify_topics()

    def finish(self) -> None:
        # The deletion may be what made the consumer fail, and the log should say so.
        self.step()
        self._cluster.close()

    def _trusts(self, topic: str, stamp: str | None) -> bool:
        """Tell whether a commit with this metadata is a position in today's topic."""
        if not is_foreign(stamp, self.topic_ids[topic]):
            return True
        self.verify_topics()  # or else it is this consumer that is out of date
        log.warning(_DELETED, extra={"topic": topic})
        return False

    def _offsets_unread(self) -> KafkaError:
        cause = "no answer in time; a transaction may still be open on the group's offsets"
        return KafkaError(self._settings.failure(f"read the offsets of {self._group}", cause))

    @abstractmethod
    def commit(self, offsets: Offsets, timeout: float | None = None) -> None:
        """Wait for the broker's answer: for `timeout` seconds, or else as the settings say."""

    @abstractmethod
    def start_commit(self, offsets: Offsets) -> None:
        """Return at once. A commit that fails is just never confirmed."""

    @abstractmethod
    def assignment(self) -> set[Partition]: ...

    @abstractmethod
    def group_metadata(self) -> object:
        """Return what lets the broker refuse a transaction from a former member."""

    @abstractmethod
    def _join(self, group: str, topics: list[str]) -> None: ...

    @abstractmethod
    def _read(self, max_records: int, timeout: float) -> Batch: ...

    @abstractmethod
    def _positions(self) -> Offsets:
        """Return offsets before which `_read` has nothing more to give, for partitions held."""
