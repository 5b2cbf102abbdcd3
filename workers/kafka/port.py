"""What the services need of a Kafka client, a batch at a time."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol

from textcls.errors import TextclsError
from workers.messages.records import Headers, Offsets

# None for a topic that is missing, and empty from a broker before Kafka 2.8, which has no ids.
TopicIds = Mapping[str, str | None]

# Bounds a consumer's memory, where a headline takes six times its bytes on the wire.
# A record that is larger is still fetched, alone.
FETCH_BYTES = 2 * 2**20
LARGEST_RESPONSE = 2**31 - 1
# Compression can hide a thousandfold, so a batch also ends at this many expanded bytes.
BATCH_BYTES = 16 * 2**20
_STEP_RECORDS = 500
# How soon a consumer hears of a new partition.
METADATA_MS = 3000
_STAMP = "topic-id:"


class KafkaError(TextclsError):
    """The client's state is unknown: close it. A new consumer resumes at the last commit."""


class TooLargeError(KafkaError):
    """The broker refused a write for its size."""

    def __init__(self, message: str, topic: str | None) -> None:
        super().__init__(message)
        self.topic = topic


class HeaderNameError(KafkaError):
    """kafka-python met a header whose name is not UTF-8, which brokers don't check.

    It gives up on the rest of the stored batch, so seeking past the record would lose its
    neighbours. librdkafka reads them all.
    """


class CorruptLogError(TextclsError):
    """A fetched batch can't be read. No retry helps, and skipping it would lose documents."""


class SizeLimits(NamedTuple):
    """Bytes that a producer may put in one record, and in one batch of several."""

    record: int = 1_000_000
    batch: int = 500_000

    @classmethod
    def within(cls, topic_limits: Sequence[int]) -> SizeLimits:
        # Half: a client's count of a batch's bytes is an estimate.
        return cls(max(topic_limits), min(min(topic_limits) // 2, cls().batch))


def gather[Item](
    read: Callable[[int], list[Item]], size: Callable[[list[Item]], int], max_records: int
) -> list[Item]:
    """Read what has arrived, in steps, up to `max_records` or about `BATCH_BYTES`."""
    found: list[Item] = []
    room, step = BATCH_BYTES, 16
    while (wanted := min(step, max_records - len(found))) > 0:
        found += (more := read(wanted))
        if len(more) < wanted:
            break
        room -= (used := size(more))
        step = min(_STEP_RECORDS, room * wanted // (used + 1))
    return found


def stamp(topic_id: str | None) -> str:
    """Return a commit's metadata: the topic that its offset is a position in."""
    return _STAMP + topic_id if topic_id else ""


def is_foreign(metadata: str | None, topic_id: str | None) -> bool:
    """Tell whether a commit was for another topic of this name. Other tools stamp nothing."""
    found = (metadata or "").rstrip("\0")  # confluent-kafka ends what it writes with a NUL
    return bool(topic_id) and found.startswith(_STAMP) and found != stamp(topic_id)


class Producer(Protocol):
    """Places keys as Kafka's Java client does. Transactions need a transactional id."""

    def send(
        self,
        topic: str,
        keys: Sequence[bytes | None],
        values: Sequence[bytes],
        headers: Sequence[Headers] | None = None,
    ) -> None:
        """Queue records. Only `flush` tells that they arrived."""

    def flush(self) -> None:
        """Raise unless the broker has acknowledged every record that was sent."""

    def begin_transaction(
        self, offsets: Offsets, group_metadata: object, topic_ids: TopicIds = frozendict()
    ) -> None:
        """Open one that will commit these offsets. A former member's never commits."""

    def commit_transaction(self) -> None:
        """Make the flushed records visible and commit the offsets: both or neither."""

    def close(self) -> None:
        """Drop what was not flushed. Never raises."""
