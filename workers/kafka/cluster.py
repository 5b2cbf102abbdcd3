"""Topics, lag and plain reads: the same code whichever client the services run on."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

from kafka import KafkaAdminClient, errors
from kafka.admin import ConfigResource, ConfigResourceType
from kafka.structs import TopicPartition

from workers.kafka.kafka_python_clients import connect, new_consumer, positions, translated
from workers.kafka.port import METADATA_MS, KafkaError, is_foreign
from workers.kafka.properties import read_properties
from workers.kafka.waits import bounded, close_quietly
from workers.messages.records import Batch, Offsets, Partition
from workers.runtime.settings import KafkaSettings, Names
lazy from workers.kafka.confluent.consumer import PlainReader

DEFAULT_SIZE_LIMIT = 1_048_588  # Kafka's own default for max.message.bytes
# Kafka's default lets a lone replica acknowledge a write. Some hosted clusters refuse the setting.
_TWO_IN_SYNC = {"min.insync.replicas": "2"}
_WRONG_SHAPE = (
    errors.InvalidReplicationFactorError,
    errors.InvalidConfigurationError,
    errors.PolicyViolationError,
)


class NotAuthorisedError(KafkaError):
    """The ACLs hide a topic, so nothing tells whether it exists."""


class Lag(NamedTuple):
    """A group's place in a partition."""

    start: int
    committed: int | None
    end: int
    topic_id: str = ""

    @property
    def waiting(self) -> int:
        return max(0, self.end - max(self.start, self.committed or 0))

    @property
    def lost(self) -> int:
        """Records that retention deleted before the group read them."""
        return 0 if self.committed is None else max(0, self.start - self.committed)


class Cluster:
    """Connects on first use. Every wait is bounded, and every failure is a KafkaError."""

    def __init__(self, settings: KafkaSettings) -> None:
        read_properties(settings.kafka_properties)  # a wrong file fails now, and not in a thread
        self._settings = settings
        self._listed: tuple[float, list[str]] | None = None  # when, and all topics

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        for name in ("_consumer", "_admin"):
            if client := self.__dict__.pop(name, None):
                close_quietly(client.close)

    def partitions(self, topic: str) -> list[int]:
        """Return the topic's partitions: none if it doesn't exist."""
        return sorted(each["partition_index"] for each in self._describe(topic)["partitions"])

    def document_topics(self, names: Names) -> list[str]:
        """Return those that are named, and those that the pattern matched in the last seconds."""
        if not names.documents_pattern:
            return list(names.named_documents)
        if not self._listed or time.monotonic() - self._listed[0] > METADATA_MS / 1000:
            self._listed = time.monotonic(), self._ask("list topics", "list_topics")
        return names.sources_among(self._listed[1])

    def topic_id(self, topic: str) -> str | None:
        """Return None if the topic doesn't exist, and "" if the broker is too old to have ids."""
        found = self._describe(topic)
        if found["error_code"] == errors.UnknownTopicOrPartitionError.errno:
            return None
        if not found["partitions"]:
            cause = errors.for_code(found["error_code"]).__name__
            raise KafkaError(self._settings.failure(f"describe {topic}", cause))
        return str(found.get("topic_id") or "")

    def is_deleted(self, topic: str, topic_id: str) -> bool:
        """Tell whether the topic that had this id is known to be gone."""
        with suppress(NotAuthorisedError):
            found = self.topic_id(topic)
            return found is None or bool(found and topic_id and found != topic_id)
        return False

    def require(self, *topics: str) -> None:
        """Raise unless the topics exist, or the broker creates them as it would for any client."""
        if missing := self._missing(topics):
            with suppress(KafkaError), translated(self._settings, "find topics"):
                self._consumer.beginning_offsets([TopicPartition(t, 0) for t in missing], 1000)
        if missing := self._missing(missing):
            raise KafkaError(
                f"Kafka has no topic {', '.join(missing)}: run `textcls topics create`"
            )

    def create_topics(
        self,
        topics: Sequence[str],
        partitions: int,
        replication: int | None = None,
        configs: Mapping[str, str] = frozendict(),
    ) -> list[str]:
        """Create those that are missing, and return them. Replication defaults to up to 3."""
        missing = self._missing(topics)
        shapes: list[dict[str, Any]] = []
        # Brokers are not counted, since the cluster doesn't list one that is down.
        for copies in [replication] if replication else [3, 2, 1]:
            shape = {"num_partitions": partitions, "replication_factor": copies}
            choices = [_TWO_IN_SYNC, {}] if copies == 3 else [{}]
            shapes += [shape | {"configs": {**configs, **more}} for more in choices]
        for topic in missing:
            self._create(topic, shapes)
        if missing:
            self._ask("create topics", "wait_for_topics", missing, self._settings.timeout_ms)
        return missing

    def delete_topics(self, topics: Sequence[str]) -> None:
        if present := [topic for topic in topics if self.partitions(topic)]:
            self._ask("delete topics", "delete_topics", present)

    def size_limit(self, topic: str) -> int:
        """Return the topic's max.message.bytes, or Kafka's default if the broker won't tell."""
        name = "max.message.bytes"
        resource = ConfigResource(ConfigResourceType.TOPIC, topic, [name])
        try:
            # Asked once: a broker that lacks the request, as the demo's does, hangs up each time.
            with translated(self._settings, "describe"):
                ask = partial(self._admin.describe_configs, [resource], config_filter="all")
                found = bounded(self._settings.kafka_timeout, ask)
            return int(found["topic"][topic][name]["value"])
        except KafkaError, KeyError:
            return DEFAULT_SIZE_LIMIT

    def lag(self, group: str, topics: Sequence[str]) -> dict[Partition, Lag]:
        ids = {topic: self.topic_id(topic) for topic in topics}
        places = self._places(*topics)
        if not places:
            return {}
        committed = self.committed(group, topics)
        with translated(self._settings, "read offsets"):
            starts = self._consumer.beginning_offsets(places)
            ends = self._consumer.end_offsets(places)
        if any(self.topic_id(topic) != known for topic, known in ids.items()):
            return self.lag(group, topics)  # the offsets may be those of two topics
        return {p: Lag(starts[p], committed.get(p), ends[p], ids[p.topic] or "") for p in places}

    def group_lag(self, group: str, topics: Sequence[str]) -> dict[Partition, Lag]:
        """Return the lag in these topics, and in any other that the group commits."""
        others: set[str] = set()
        with suppress(TypeError):  # the demo's embedded broker answers null for "all topics"
            others = {place.topic for place in self._commits(group, None)}.difference(topics)
        return self.lag(group, [*topics, *sorted(others)])

    def committed(self, group: str, topics: Sequence[str]) -> Offsets:
        """Leaves out a position in a topic that was since deleted and made again."""
        found = self._commits(group, self._places(*topics))
        ids = {topic: self.topic_id(topic) for topic in topics}
        return {
            p: at.offset for p, at in found.items() if not is_foreign(at.metadata, ids[p.topic])
        }

    def commit(self, group: str, offsets: Offsets) -> None:
        """Move a group that has no members."""
        action = f"commit for {group}"
        for error in self._ask(action, "alter_group_offsets", group, positions(offsets)).values():
            if error is not errors.NoError:
                raise KafkaError(self._settings.failure(action, error.__name__))

    def starts(self, topic: str) -> Offsets:
        places = self._places(topic)
        with translated(self._settings, f"read {topic}"):
            return dict(self._consumer.beginning_offsets(places))

    def ends(self, topic: str) -> Offsets:
        places = self._places(topic)
        with translated(self._settings, f"read {topic}"):
            return dict(self._consumer.end_offsets(places))

    def fetch(self, topic: str, partition: int, offset: int) -> Batch:
        """Return one record, or none if it is gone."""
        starts = self.ends(topic)
        if (topic, partition) in starts:
            for batch in self.read(topic, starts=starts | {(topic, partition): offset}):
                if partition in batch.partitions:
                    first = batch.take([batch.partitions.index(partition)])
                    return first if first.offsets[0] == offset else Batch()
        return Batch()

    def read(
        self,
        topic: str,
        since_ms: int | None = None,
        *,
        starts: Offsets | None = None,
        ends: Offsets | None = None,
        follow: bool = False,
    ) -> Iterator[Batch]:
        """Yield committed records, outside any group, up to `ends` or the topic's present end.

        A partition is read from its place in `starts`, else from `since_ms`, else from its first
        record. With `follow` there is no end, and an idle topic yields empty batches.
        """
        self.require(topic)
        ends = self.ends(topic) if ends is None else {TopicPartition(*p): ends[p] for p in ends}
        with translated(self._settings, f"read {topic}"):
            if since_ms is None:
                firsts = self._consumer.beginning_offsets(list(ends))
            else:
                found = self._consumer.offsets_for_times(dict.fromkeys(ends, since_ms))
                firsts = {p: found[p].offset if found[p] else ends[p] for p in ends}
        heard = time.monotonic()
        with closing(PlainReader(self._settings, firsts | (starts or {}))) as reader:
            while follow or any(reader.positions[p] < end for p, end in ends.items()):
                batch = reader.poll()
                if not batch and time.monotonic() - heard > self._settings.kafka_timeout:
                    self.ends(topic)  # an outage must not look like an idle topic
                    heard = time.monotonic()
                if not follow:
                    rows = enumerate(zip(batch.partitions, batch.offsets, strict=True))
                    batch = batch.take([row for row, (p, at) in rows if at < ends[topic, p]])
                if batch or follow:
                    yield batch

    @cached_property
    def _admin(self) -> Any:
        return connect(KafkaAdminClient, self._settings)

    @cached_property
    def _consumer(self) -> Any:
        return new_consumer(self._settings, None)

    def _create(self, topic: str, shapes: Sequence[dict[str, Any]]) -> None:
        """Take the first shape that the cluster allows."""
        for shape in shapes:
            answer = self._ask("create topics", "create_topics", {topic: shape}, raise_errors=False)
            (result,) = answer["topics"]
            error = errors.for_code(result["error_code"])
            if error not in _WRONG_SHAPE:
                break
        if error not in (errors.NoError, errors.TopicAlreadyExistsError):
            cause = result["error_message"] or error.__name__
            raise KafkaError(self._settings.failure(f"create {topic}", cause))

    def _describe(self, topic: str) -> Any:
        (found,) = self._ask(f"describe {topic}", "describe_topics", [topic])
        if found["error_code"] == errors.TopicAuthorizationFailedError.errno:
            raise NotAuthorisedError(self._settings.failure(f"describe {topic}", "not authorised"))
        return found

    def _commits(self, group: str, places: list[TopicPartition] | None) -> dict[Any, Any]:
        found = self._ask(f"read the offsets of {group}", "list_group_offsets", {group: places})
        return {place: at for place, at in found[group].items() if at.offset >= 0}

    def _missing(self, topics: Sequence[str]) -> list[str]:
        return [topic for topic in topics if not self.partitions(topic)]

    def _places(self, *topics: str) -> list[TopicPartition]:
        return [TopicPartition(topic, p) for topic in topics for p in self.partitions(topic)]

    def _ask(self, action: str, method: str, *arguments: Any, **options: Any) -> Any:
        call = getattr(self._admin, method)
        deadline = time.monotonic() + self._settings.kafka_timeout
        with translated(self._settings, action):
            while True:
                try:
                    return bounded(deadline - time.monotonic(), lambda: call(*arguments, **options))
                except errors.RetriableError:
                    # Such as a coordinator that is still loading, on a new or restarted broker.
                    if time.monotonic() + 0.2 > deadline:
                        raise
                    time.sleep(0.1)
