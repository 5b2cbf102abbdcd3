"""Send documents round and round, and read their labels back."""

import random
import time
from collections import deque
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import NamedTuple

import msgspec

from textcls.documents import Document
from textcls.labels.message import LabelMessage
from workers.demo.editor import Editor
from workers.demo.pipeline import Pipeline
from workers.kafka import open_producer
from workers.kafka.cluster import Cluster

# The embedded broker drops what is older than about 5 MB a partition.
_BYTES_IN_FLIGHT = 3_000_000
_CHARACTERS = 50_000
_RATE_SECONDS = 3.0
_LABEL = msgspec.json.Decoder(LabelMessage)


class Labelled(NamedTuple):
    document: Document
    message: LabelMessage


class Traffic:
    """Editors judge only the `pool`, and only `held_out` documents carry their true label."""

    def __init__(
        self,
        cleanup: ExitStack,
        pipeline: Pipeline,
        pool: Sequence[Document],
        held_out: Sequence[Document],
    ) -> None:
        documents = [*pool, *held_out]
        random.Random(0).shuffle(order := [*range(len(documents))])
        self.labelled = 0
        self.latest: Labelled | None = None
        self._documents, self._topic = [documents[row] for row in order], pipeline.names.documents
        self._is_held_out = [row >= len(pool) for row in order]
        self._bodies = [
            body(document) | ({} if held else {"label": None})
            for document, held in zip(self._documents, self._is_held_out, strict=True)
        ]
        mean_size = len(msgspec.json.encode(self._bodies)) / len(documents)
        self._in_flight = int(_BYTES_IN_FLIGHT / mean_size)
        self._sent = 0
        self._readings = deque([(time.monotonic(), 0)])
        # The embedded broker comes with the lighter client, which leaves more to the worker.
        kafka = replace(pipeline.kafka, kafka_client="confluent") if pipeline.embedded else None
        self._producer = cleanup.enter_context(closing(open_producer(kafka or pipeline.kafka)))
        cluster = cleanup.enter_context(Cluster(pipeline.kafka))
        self._labels = cluster.read(pipeline.names.labels, follow=True)
        items = cluster.read(pipeline.names.review, follow=True)
        answerable = {row for row, held in enumerate(self._is_held_out) if not held}
        self.editor = Editor(
            items, self._producer, pipeline.names.feedback, self._documents, answerable
        )

    def send_until(self, total: int) -> None:
        """Each copy has a new id, since the monitor counts an id once."""
        ids = range(self._sent, min(total, self.labelled + self._in_flight))
        if ids:
            bodies = self._bodies
            values = [msgspec.json.encode({"id": n} | bodies[n % len(bodies)]) for n in ids]
            self._producer.send(self._topic, [b"%d" % n for n in ids], values)
            self._producer.flush()
            self._sent = ids.stop

    def receive(self, seconds: float) -> None:
        """Read for a while: the embedded broker hands over only one batch for each fetch."""
        deadline = time.monotonic() + seconds
        while (now := time.monotonic()) < deadline:
            if batch := next(self._labels):
                self.labelled += len(batch)
                for message in map(_LABEL.decode, filter(None, batch.values[-20:])):
                    if self._is_held_out[row := int(message.id or 0) % len(self._documents)]:
                        self.latest = Labelled(self._documents[row], message)
        self._readings.append((now, self.labelled))
        while now - self._readings[1][0] > _RATE_SECONDS:
            self._readings.popleft()

    @property
    def rate(self) -> float:
        (start, before), (end, after) = self._readings[0], self._readings[-1]
        return (after - before) / (end - start) if end > start else 0.0


def body(document: Document) -> dict[str, object]:
    text = "\n".join([document.text, *(block for _, block in document.blocks)]).strip()
    return {"title": document.title, "text": text[:_CHARACTERS], "label": document.label}
