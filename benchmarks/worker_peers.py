"""What a team would run in place of the worker. `benchmarks.worker` starts these.

    python -m benchmarks.worker_peers fasttext|copy [FASTTEXT_MODEL]

Each reads TEXTCLS_DOCUMENTS_TOPIC, and commits only what the broker has acknowledged.
"""

import gc
import os
import sys

import msgspec

from benchmarks.peers import fastest_build, fasttext_line

BOOTSTRAP = os.environ["TEXTCLS_KAFKA_BOOTSTRAP"]
SOURCE = os.environ["TEXTCLS_DOCUMENTS_TOPIC"]
SINK = os.environ["TEXTCLS_NAMESPACE"] + ".labels"
GROUP = os.environ["TEXTCLS_NAMESPACE"] + ".workers"
BATCH = 10_000
# The worker's own client settings, with larger fetches.
CONSUMER = {
    "fetch.queue.backoff.ms": 5,
    "fetch.max.bytes": 4 << 20,
    "max.partition.fetch.bytes": 4 << 20,
    "queued.min.messages": 20_000,
    "check.crcs": True,
}
PRODUCER = {"enable.idempotence": True, "linger.ms": 10, "partitioner": "murmur2_random"}


class Document(msgspec.Struct, gc=False):
    id: str
    text: str


class Label(msgspec.Struct, gc=False):
    id: str
    label: str
    confidence: float
    model: str
    idf_epoch: int
    partition: int
    offset: int


def fasttext_loop(path):
    """confluent-kafka in batches, msgspec, and the batch call of fastText's faster build."""
    from confluent_kafka import Consumer, Producer

    model, failures = None, []
    decode, encode = msgspec.json.Decoder(Document).decode, msgspec.json.Encoder().encode
    connection = {"bootstrap.servers": BOOTSTRAP, "socket.nagle.disable": True}
    group = {"group.id": GROUP, "auto.offset.reset": "earliest", "enable.auto.commit": False}
    reports = {"delivery.report.only.error": True, "on_delivery": lambda e, _: failures.append(e)}
    consumer = Consumer(connection | CONSUMER | group)
    producer = Producer(connection | PRODUCER | reports)
    consumer.subscribe([SOURCE])
    produce = producer.produce
    while True:
        if not (batch := consumer.consume(BATCH, 0.02)):
            continue
        # In slices, as the worker does: the broker writes one while the next is scored.
        for start in range(0, len(batch), 1000):
            messages = batch[start : start + 1000]
            documents = [decode(message.value()) for message in messages]
            lines = [fasttext_line(document.text) for document in documents]
            if model is None:
                model = fastest_build(path, lines)
            labels, scores = model.predict(lines)
            for message, document, (label,), score in zip(
                messages, documents, labels, scores, strict=True
            ):
                place = message.partition(), message.offset()
                value = Label(
                    document.id, label[9:], round(score.item(), 4), "3f9c01ab72de", 0, *place
                )
                produce(SINK, encode(value), message.key() or document.id)
        if producer.flush(30) or failures:
            raise RuntimeError(failures)
        consumer.commit(asynchronous=True)


def copy_loop():
    """kafka-python, copying each message to the same partition of the output."""
    from kafka import KafkaConsumer, KafkaProducer

    common = {"bootstrap_servers": BOOTSTRAP, "metrics_enabled": False}
    consumer = KafkaConsumer(
        SOURCE,
        group_id=GROUP,
        auto_offset_reset="earliest",
        enable_auto_commit=False,
        fetch_max_bytes=4 << 20,
        max_partition_fetch_bytes=4 << 20,
        fetch_max_wait_ms=20,
        **common,
    )
    producer = KafkaProducer(linger_ms=50, batch_size=500_000, **common)
    send = producer.send
    while True:
        polled = consumer.poll(100, BATCH).values()
        futures = [send(SINK, r.value, r.key, None, r.partition) for part in polled for r in part]
        if futures:
            producer.flush(30)
            if not all(future.succeeded() for future in futures):
                raise RuntimeError("a write failed")
            consumer.commit_async()


if __name__ == "__main__":
    gc.set_threshold(100_000)
    {"fasttext": fasttext_loop, "copy": copy_loop}[sys.argv[1]](*sys.argv[2:])
