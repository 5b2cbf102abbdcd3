"""Plain reads on confluent-kafka, for what kafka-python can't read: see `fallback`."""

from functools import partial
from typing import Any

from confluent_kafka import Consumer, TopicPartition
from confluent_kafka import KafkaError as Code

from workers.kafka.confluent import reading_options, to_batch
from workers.kafka.port import KafkaError, gather
from workers.messages.records import Batch, Offsets, Partition
from workers.runtime.settings import KafkaSettings


class ConfluentReader:
    """Reads committed records from `starts` on. `positions` says how far it has got."""

    def __init__(self, settings: KafkaSettings, starts: Offsets) -> None:
        self.positions = dict(starts)
        self._settings = settings
        group = {"group.id": "textcls.reader"}  # required, but never joined
        self._consumer = Consumer(reading_options(settings) | group)
        self._consumer.assign([TopicPartition(*place, at) for place, at in starts.items()])

    def poll(self, max_records: int, timeout: float) -> Batch:
        records, ends = [], []
        read = partial(self._consumer.consume, timeout=timeout)
        for message in gather(read, lambda some: sum(map(len, some)), max_records):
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
