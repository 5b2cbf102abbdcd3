"""Find the text that a verdict is about: in the review topic, or else by its document's offset."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping

import msgspec

from textcls.documents import Id
from textcls.labels.message import LabelMessage
from workers.kafka.cluster import Cluster
from workers.learner.stretches import at_places, backwards
from workers.messages.documents import DocumentReader
from workers.messages.examples import Example
from workers.messages.feedback import id_in_topic
from workers.messages.records import Batch
from workers.messages.review import ReviewMessage, shown_text
from workers.messages.tasks import MAIN
from workers.runtime.settings import Names

type Wanted = Mapping[str, Example]


class _Identified(msgspec.Struct, gc=False):
    id: Id | None = None
    topic: str | None = None


_ID = msgspec.json.Decoder(_Identified)


class TextFinder:
    """Each verdict pays for reading back `depth` records of a topic, and no more."""

    def __init__(self, cluster: Cluster, names: Names, reader: DocumentReader, depth: int) -> None:
        self._cluster, self._names, self._reader, self._depth = cluster, names, reader, depth

    def fill(self, examples: Wanted) -> None:
        """Give their text to those that it can. Only a worker's word makes one an audit verdict."""
        for example, item in self._search(self._names.review, examples, _reviews):
            example.title, example.text = item.title, item.text
            example.audit = item.review == "audit"
        rest = {name: example for name, example in examples.items() if not example.has_text}
        unplaced = {name: example for name, example in rest.items() if not example.place}
        for example, label in self._search(self._names.labels, unplaced, _labels):
            if label.partition is not None and label.offset is not None:
                example.place = label.topic or self._names.documents, label.partition, label.offset
            answer = label if example.task == MAIN else (label.tasks or {}).get(example.task)
            example.audit = answer is not None and answer.review == "audit"
        placed = {(each.id, *each.place): each for each in rest.values() if each.place}
        for batch in at_places(self._cluster, (place[1:] for place in placed)):
            documents, sources, *_ = self._reader.read(batch)
            places = zip(sources.topics, sources.partitions, sources.offsets, strict=True)
            for document, place in zip(documents, places, strict=True):
                if found := placed.get((str(document.id), *place)):
                    found.title, found.text = shown_text(document)

    def _search[T: (ReviewMessage, LabelMessage)](
        self, topic: str, wanted: Wanted, parse: Callable[[Batch, Wanted], Iterator[tuple[str, T]]]
    ) -> list[tuple[Example, T]]:
        """Return the last message on each id, unless it is found in several documents topics."""
        found: dict[str, T] = {}
        sources: defaultdict[str, set[str | None]] = defaultdict(set)
        if wanted and self._cluster.partitions(topic):
            most, ends = self._depth * len(wanted), self._cluster.ends(topic)
            for stretch in backwards(self._cluster, topic, most, ends):
                older = [pair for batch in stretch for pair in parse(batch, wanted)]
                for name, message in older:
                    sources[name].add(message.topic)
                found = dict(older) | found
                if len(found) == len(wanted):
                    break
        return [(wanted[name], found[name]) for name in found if len(sources[name]) == 1]


def _reviews(batch: Batch, wanted: Wanted) -> Iterator[tuple[str, ReviewMessage]]:
    for name, item in _decoded(batch, wanted, ReviewMessage):
        if (item.task or MAIN) == wanted[name].task:
            yield name, item


def _labels(batch: Batch, wanted: Wanted) -> Iterator[tuple[str, LabelMessage]]:
    return _decoded(batch, wanted, LabelMessage)


def _decoded[T](batch: Batch, wanted: Wanted, kind: type[T]) -> Iterator[tuple[str, T]]:
    for value in filter(None, batch.values):
        try:
            about = _ID.decode(value)
            for name in {str(about.id), id_in_topic(about.id, about.topic)} & wanted.keys():
                yield name, msgspec.json.decode(value, type=kind)
        except msgspec.DecodeError, UnicodeError, RecursionError:
            continue
