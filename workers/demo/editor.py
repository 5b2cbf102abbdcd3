"""A simulated editor, who answers review items with the corpus's labels."""

from collections.abc import Iterator, Sequence

import msgspec

from textcls.documents import Document
from workers.kafka.port import Producer
from workers.messages.records import Batch
from workers.messages.review import decode_review


class Editor:
    """Answers each `answerable` document once. Other items are left for the desk."""

    def __init__(
        self,
        items: Iterator[Batch],
        producer: Producer,
        topic: str,
        documents: Sequence[Document],
        answerable: set[int],
    ) -> None:
        self.answered = 0
        self._items, self._producer, self._topic = items, producer, topic
        self._documents, self._unseen = documents, answerable
        self._queue: list[tuple[bytes, bytes]] = []

    def answer_until(self, total: int) -> None:
        if total > self.answered + len(self._queue) and self._unseen:
            self._read()
        if verdicts := self._queue[: max(total - self.answered, 0)]:
            del self._queue[: len(verdicts)]
            keys, values = zip(*verdicts, strict=True)
            self._producer.send(self._topic, keys, values)
            self._producer.flush()
            self.answered += len(verdicts)

    def _read(self) -> None:
        for item in filter(None, map(decode_review, next(self._items).values)):
            if (row := int(item.id or 0) % len(self._documents)) in self._unseen:
                self._unseen.remove(row)
                verdict = {
                    "id": item.id,
                    "label": self._documents[row].label,
                    "editor": "simulated",
                }
                self._queue.append((str(item.id).encode(), msgspec.json.encode(verdict)))
