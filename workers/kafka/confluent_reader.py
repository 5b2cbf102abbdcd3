"""Plain reads on confluent-kafka, for what kafka-python can't read: see `fallback`."""

from typing import Any

from confluent_kafka import Consumer, TopicPartition
from confluent_kafka import KafkaError as Code

from workers.kafka.confluent import connection_options, to_batch
from workers.kafka.port import FETCH_BYTES, LARGEST_RESPONSE, Batch, KafkaError, Offsets, Partition
from workers.settings import KafkaSettings


class ConfluentReader:
    """Reads committed records from `starts` on. `positions` says how far it has got."""

    def __init__(self, settings: KafkaSettings, starts: Offsets) -> None:
        self.positions = dict(starts)
        self._settings = settings
        options = {
            "group.id": "textcls.reader",  # required, but never joined
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "auto.offset.reset": "earliest",
            "isolation.level": "read_committed",
            "check.crcs": True,
            "fetch.max.bytes": FETCH_BYTES,
            "receive.message.max.bytes": LARGEST_RESPONSE,
            "fetch.queue.backoff.ms": 5,
        }
        self._consumer = Consumer(connection_options(settings) | options)
        self._consumer.assign([TopicPartition(*place, at) for place, at in starts.items()])

    def poll(self, max_records: int, timeout: float) -> Batch:
        records, ends = [], []
        for message in self._consumer.consume(max_records, timeout):
            if (error := message.error()) is None:
                records.append(message)
            elif error.code() == Code._PARTITION_EOF:
                # The last offsets may be transaction markers, which no record would pass.
                ends.append(message)
            elif error.code() != Code.GROUP_AUTHORIZATION_FAILED:
                raise KafkaError(self._settings.failure("read", error.str()))
        batch = to_batch(records)
        for place, offset in (*map(_end_of, ends), *batch.next_offsets().items()):
            self.positions[place] = max(self.positions[place], offset)
        return batch

    def close(self) -> None:
        self._consumer.close()


def _end_of(event: Any) -> tuple[Partition, int]:
    return (event.topic(), event.partition()), event.offset()
