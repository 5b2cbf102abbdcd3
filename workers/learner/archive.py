"""The examples topic, held in memory."""

from collections.abc import Iterable
from contextlib import closing

from workers.kafka import open_producer
from workers.kafka.cluster import Cluster
from workers.kafka.port import KafkaError
from workers.messages.examples import (
    Deletion,
    Entry,
    Example,
    Position,
    decode_entry,
    entry_record,
)
from workers.messages.records import Offsets
from workers.runtime.settings import KafkaSettings, Names

_DAY_MS = str(24 * 3_600_000)
# Kafka never compacts a log's open segment, so the lag also bounds how long that stays open.
_COMPACTED = frozendict({"cleanup.policy": "compact", "max.compaction.lag.ms": _DAY_MS})


class Archive:
    """One task's examples, as of the last `refresh`. Methods raise `KafkaError`."""

    def __init__(self, cluster: Cluster, kafka: KafkaSettings, names: Names, task: str) -> None:
        self.task = task
        self._cluster, self._kafka, self._topic = cluster, kafka, names.examples
        self._start(None)

    def _start(self, topic_id: str | None) -> None:
        self.examples: dict[str, Example] = {}  # by name
        self.deleted: set[str] = set()
        self.position: Position | None = None
        self._kept: set[Deletion] = set()  # what would overwrite each example, of any task
        self._read: Offsets = {}
        self._topic_id = topic_id

    def create(self) -> None:
        self._cluster.create_topics([self._topic], 1, configs=_COMPACTED)

    def refresh(self) -> None:
        if (topic_id := self._cluster.topic_id(self._topic)) is None:
            raise KafkaError(f"Kafka has no topic {self._topic}: `textcls learn` makes it")
        if topic_id != self._topic_id:
            self._start(topic_id)
        if (ends := self._cluster.ends(self._topic)) != self._read:
            for batch in self._cluster.read(self._topic, starts=self._read, ends=ends):
                for entry in filter(None, map(decode_entry, batch.values)):
                    self._apply(entry)
            self.examples = {n: e for n, e in self.examples.items() if e.id not in self.deleted}
            self._read = ends

    def write(self, entries: Iterable[Entry]) -> None:
        """Return once Kafka has them all."""
        if records := [entry_record(entry) for entry in entries]:
            keys, values, _ = zip(*records, strict=True)
            with closing(open_producer(self._kafka)) as producer:
                producer.send(self._topic, keys, values)
                producer.flush()
            self.refresh()

    def delete(self, ids: Iterable[str]) -> int:
        """Bar the ids in every task, and return how many examples that removes."""
        barred = set(ids)
        found = sum(each.id in barred for each in self._kept)
        self.write(map(Deletion, barred))
        self.erase_deleted()
        return found

    def erase_deleted(self) -> None:
        """Overwrite the examples of barred ids. A learner may write one as it is being barred."""
        self.write([each for each in self._kept if each.id in self.deleted])

    def _apply(self, entry: Entry) -> None:
        match entry:
            case Position(task=self.task):
                self.position = entry
            case Deletion():
                self.deleted.add(entry.id)
                self._kept.discard(entry)
            case Example():
                self._kept.add(Deletion(entry.id, entry.task, entry.topic))
                if entry.task == self.task:
                    self.examples[entry.name] = entry
