"""A bounded sample of the latest traffic. It is read only when a model is about to be trained."""

from collections.abc import Container, Iterator
from itertools import chain

from textcls.documents import Document
from workers.kafka.cluster import Cluster
from workers.learner.stretches import backwards
from workers.messages.documents import DocumentReader
from workers.messages.records import Offsets
from workers.messages.review import shown_text
from workers.runtime.settings import Names

_MOST_CHARACTERS = 12_000_000


class RecentTraffic:
    def __init__(self, cluster: Cluster, names: Names, reader: DocumentReader, size: int) -> None:
        self._cluster, self._names, self._reader, self._size = cluster, names, reader, size
        self._documents: list[Document] = []  # roughly newest first
        self._read: dict[str, Offsets] = {}

    def sample(self, deleted: Container[str]) -> list[Document]:
        """What retention has since removed stays, until newer documents push it out."""
        ends = {t: self._cluster.ends(t) for t in self._cluster.document_topics(self._names)}
        each = self._size // max(len(ends), 1)
        newest = (self._newest(topic, own, each) for topic, own in ends.items())
        kept: list[Document] = []
        room = _MOST_CHARACTERS
        for document in chain(*newest, self._documents):
            if len(kept) >= self._size or room <= 0:
                break
            if str(document.id) not in deleted:
                kept.append(document)
                room -= len(document.title) + len(document.text)
        self._documents, self._read = kept, ends
        return kept

    def _newest(self, topic: str, ends: Offsets, most: int) -> Iterator[Document]:
        # A topic that was made again may end before the place that was reached in the old one.
        floor = {p: at for p, at in self._read.get(topic, {}).items() if at <= ends.get(p, 0)}
        stretches = backwards(self._cluster, topic, most, ends, floor)
        for batch in chain.from_iterable(stretches):
            for document in self._reader.read(batch).documents:
                title, text = shown_text(document)
                yield Document(text, title, id=document.id)
