"""From the feedback topic to the archive. The position moves only once the examples are stored."""

import re
import time

import msgspec

from textcls.errors import InputError
from textcls.inputs.messages import parse_json
from workers.kafka.cluster import Cluster
from workers.learner.archive import Archive
from workers.learner.texts import TextFinder
from workers.messages.examples import Example, Position
from workers.messages.feedback import MAX_LABEL_CHARACTERS, decode_feedback
from workers.messages.records import Offsets
from workers.runtime.settings import Names

# Feedback may come before its document is labelled. Each wait is four times the last.
_SEARCHES = 5
_MAX_ID_CHARACTERS = 10_000  # with the longest text, a record then fits Kafka's default limit
_DEFAULT_ID = re.compile(r"(.+)-([0-9]{1,9})-([0-9]{1,18})")


class Intake:
    def __init__(
        self, cluster: Cluster, names: Names, archive: Archive, finder: TextFinder, interval: float
    ) -> None:
        self._cluster, self._names, self._archive = cluster, names, archive
        self._finder, self._interval = finder, interval

    def collect(self) -> None:
        archive, topic, now = self._archive, self._names.feedback, time.time()
        archive.refresh()
        archive.erase_deleted()
        ends = self._cluster.ends(topic)
        topic_id = self._cluster.topic_id(topic) or ""
        position = Position(archive.task, topic_id, {p: at for (_, p), at in ends.items()})
        wanted = {
            name: msgspec.structs.replace(example)
            for name, example in archive.examples.items()
            if example.search_at is not None and example.search_at <= now
        }
        if position != archive.position:
            wanted |= self._verdicts(topic_id, ends)
        self._finder.fill({name: each for name, each in wanted.items() if not each.has_text})
        for example in wanted.values():
            example.searches += 1
            example.search_at = now + self._interval * 4 ** (example.searches - 1)
            if example.has_text or example.searches >= _SEARCHES:
                example.place, example.searches, example.search_at = None, 0, None
        archive.write(wanted.values())
        if position != archive.position:
            archive.write([position])

    def _verdicts(self, topic_id: str, ends: Offsets) -> dict[str, Example]:
        """Return the latest new verdict on each id, with the text of any earlier one."""
        archive, topic, known = self._archive, self._names.feedback, self._archive.position
        read = known.offsets if known and known.topic_id == topic_id else {}
        starts = {(topic, p): at for p, at in read.items() if at <= ends.get((topic, p), 0)}
        found: dict[str, Example] = {}
        for batch in self._cluster.read(topic, starts=starts, ends=ends):
            for new in filter(
                None, map(self._example, batch.values, batch.timestamps, strict=True)
            ):
                old = found.get(new.name) or archive.examples.get(new.name)
                if new.id in archive.deleted or (old and old.timestamp > new.timestamp):
                    continue
                if old:
                    new.title, new.text, new.audit = old.title, old.text, old.audit
                found[new.name] = new
        return found

    def _example(self, value: bytes | None, timestamp: int) -> Example | None:
        try:
            id_, feedback = decode_feedback(value, timestamp)
        except InputError:
            return None  # the monitor reports it
        if feedback.task != self._archive.task or len(id_) > _MAX_ID_CHARACTERS:
            return None
        message = parse_json(value or b"")
        # Answers to the review topic are a source apart from corrections that nobody asked for.
        editor = str(message.get("editor") or "review" * bool(message.get("review")))
        example = Example(feedback.task, id_, feedback.truth, timestamp)
        example.editor = editor[:MAX_LABEL_CHARACTERS]
        sources = self._cluster.document_topics(self._names)
        if self._names.has_several_sources and feedback.topic in sources:
            example.topic = feedback.topic
        source = example.topic if self._names.has_several_sources else self._names.documents
        partition, offset = message.get("partition"), message.get("offset")
        if source and all(
            type(number) is int and 0 <= number < 2**63 for number in (partition, offset)
        ):
            example.place = source, partition, offset
        else:
            # A row's default id ends with its number.
            for parts in map(_DEFAULT_ID.fullmatch, (id_.rpartition("-")[0], id_)):
                if parts and parts[1] in sources:
                    example.place = parts[1], int(parts[2]), int(parts[3])
        return example
