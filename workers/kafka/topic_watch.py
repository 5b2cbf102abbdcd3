"""Telling a topic from an earlier one of the same name.

Neither client notices that its topic was deleted and made again: it reads on from its old position,
and commits that too. So each commit carries the id of the topic that the consumer set out to read,
a commit with another id is not trusted, and a consumer fails once the id has changed.
"""

import logging
import time
from collections.abc import Sequence
from contextlib import suppress

from workers.kafka.cluster import Cluster
from workers.kafka.port import KafkaError, is_foreign
from workers.runtime.background import Background
from workers.runtime.settings import KafkaSettings

_INTERVAL = 1.0
# An answer that is older than this means that the process was frozen, or Kafka out of reach.
_STALE_SECONDS = 2.0

log = logging.getLogger(__name__)


class TopicWatch(Background):
    """`ids` are those of the topics when the watch was made."""

    def __init__(self, settings: KafkaSettings, topics: Sequence[str]) -> None:
        super().__init__("topic watch", _INTERVAL)
        self._cluster = Cluster(settings)
        self._gone: str | None = None
        self._asked_at = time.monotonic()
        try:
            self.ids = {topic: self._cluster.topic_id(topic) for topic in topics}
        except KafkaError:
            self._cluster.close()
            raise

    def check(self, *, has_records: bool) -> None:
        """Raise if a topic is known to be gone. Waits for Kafka only after a long silence."""
        if has_records and time.monotonic() - self._asked_at > _STALE_SECONDS:
            self._ask()
        if self._gone:
            raise KafkaError(f"Kafka: {self._gone} was deleted")

    def verify(self) -> None:
        """Raise unless all that was fetched until now came from the topics in `ids`."""
        self._ask()
        self.check(has_records=False)

    def trusts(self, topic: str, stamp: str | None) -> bool:
        """Tell whether a commit with this metadata is a position in today's topic."""
        if not is_foreign(stamp, self.ids[topic]):
            return True
        self.verify()  # or else it is this consumer that is out of date
        _warn(topic)
        return False

    def step(self) -> None:
        # An outage is for the consumer to report.
        with suppress(KafkaError):
            self._ask()

    def finish(self) -> None:
        # The deletion may be what made the consumer fail, and the log should say so.
        self.step()
        self._cluster.close()

    def _ask(self) -> None:
        now = time.monotonic()
        for topic, known in self.ids.items():
            if known and self._cluster.topic_id(topic) != known and not self._gone:
                self._gone = topic
                _warn(topic)
        self._asked_at = now


def _warn(topic: str) -> None:
    log.warning(
        "the topic was deleted; one that is made again is read from the start",
        extra={"topic": topic},
    )
