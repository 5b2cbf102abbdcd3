"""The review items that wait for an editor, in the order in which they are offered.

Each monitor reads the newest items into its own memory, outside any consumer group. So Redis holds
no text, the cost is bounded however far behind the editors are, and a restart loses nothing.
"""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from xxhash import xxh3_64_hexdigest, xxh3_64_intdigest

from textcls.curation.suggestions import doubts
from textcls.documents import Document
from textcls.errors import InputError, TextclsError
from workers.console.demand import OnDemand
from workers.kafka.cluster import Cluster, NotAuthorisedError
from workers.messages.feedback import decode_feedback, id_in_topic
from workers.messages.records import Batch, Offsets
from workers.messages.review import ReviewMessage, decode_review
from workers.messages.tasks import MAIN
from workers.runtime.settings import KafkaSettings, Names
from workers.store.reloader import Served

_LANE_ITEMS = 2_000
_NEWEST_ITEMS = 20_000
_NEWEST_FEEDBACK = 50_000
_REMEMBERED = 100_000
# An audit item that is this much newer is e times as likely to come first.
_RECENT_SECONDS = 6 * 3_600
_IDLE_SECONDS = 600

type Key = tuple[str, str]  # a task, and `item_key`


def item_key(id_: object, topic: str | None = None) -> str:
    return xxh3_64_hexdigest(id_in_topic(id_, topic).encode())


@dataclass(slots=True)
class Item:
    message: ReviewMessage
    worth: float
    judge: str | None = None  # the model that gave an uncertain item its worth

    @property
    def document(self) -> Document:
        return Document(self.message.text, self.message.title)


class Ranking:
    """Each task's audit items in a random order, and its uncertain ones by the model's doubt."""

    def __init__(self) -> None:
        self._lanes: defaultdict[tuple[str, bool], dict[str, Item]] = defaultdict(dict)
        self._cut: set[tuple[str, bool]] = set()
        self._answered: dict[Key, None] = {}
        self._first_with_text: dict[tuple[str, int], str] = {}

    def add(self, message: ReviewMessage, seconds: float) -> None:
        task, audit = message.task or MAIN, message.review == "audit"
        key = item_key(message.id, message.topic)
        if audit:
            # Gumbel noise: the order is a draw without replacement, by id and age alone.
            chance = (int(key[:12], 16) + 0.5) / 2**48
            worth = seconds / _RECENT_SECONDS - math.log(-math.log(chance))
        else:
            # A second copy would teach nothing. The audit sample keeps its copies, to stay fair.
            text = xxh3_64_intdigest(f"{message.title}\n{message.text}".encode())
            if self._first_with_text.setdefault((task, text), key) != key:
                return
            worth = 1 - message.confidence
        if (task, key) not in self._answered and key not in self._lanes[task, not audit]:
            self._lanes[task, audit].setdefault(key, Item(message, worth))

    def settle(self, task: str, key: str) -> None:
        self._answered[task, key] = None
        for audit in (True, False):
            self._lanes.get((task, audit), {}).pop(key, None)

    def rank(self, active: Callable[[str], Served | None]) -> dict[str, list[dict[str, Item]]]:
        """Keep the best of each lane, and return a copy: by task, the audit lane first."""
        ranked: dict[str, list[dict[str, Item]]] = {}
        for (task, audit), lane in self._lanes.items():
            if not audit and (served := active(task)):
                _judge([i for i in lane.values() if i.judge != served.model.version], served)
            if len(lane) > _LANE_ITEMS:
                self._cut.add((task, audit))
            best = sorted(lane.items(), key=lambda pair: -pair[1].worth)[:_LANE_ITEMS]
            self._lanes[task, audit] = dict(best)
            ranked.setdefault(task, [{}, {}])[not audit] = dict(best)
        _forget_oldest(self._answered)
        _forget_oldest(self._first_with_text)
        return ranked

    def wants_refill(self) -> bool:
        """Say, once, that a lane has room for the items that it had to drop."""
        low = {name for name in self._cut if len(self._lanes[name]) < _LANE_ITEMS // 2}
        self._cut -= low
        return bool(low)


def _judge(items: list[Item], served: Served) -> None:
    """The model that was unsure of an item may have been replaced by one that is not."""
    if items:
        found = served.model.classify([item.document for item in items], idf=served.idf)
        for item, doubt in zip(items, doubts(served.model, found).tolist(), strict=True):
            item.worth, item.judge = doubt, served.model.version


def _forget_oldest[K, V](memory: dict[K, V]) -> None:
    for key in list(islice(memory, max(0, len(memory) - _REMEMBERED))):
        del memory[key]


class ReviewQueue(OnDemand):
    """`lanes` is None until the topic has been read, and outlasts an outage of Kafka."""

    def __init__(
        self, kafka: KafkaSettings, names: Names, active: Callable[[str], Served | None]
    ) -> None:
        super().__init__("review queue", 1.0, _IDLE_SECONDS)
        self._cluster, self._names, self._active = Cluster(kafka), names, active
        self._settled: deque[Key] = deque()
        self.rest()

    def settle(self, task: str, keys: Iterable[str]) -> None:
        """Drop items that are answered. Any thread may call this."""
        self._settled.extend((task, key) for key in keys)

    def rest(self) -> None:
        self.lanes: dict[str, list[dict[str, Item]]] | None = None
        self.problem: str | None = None
        self._ranking = Ranking()
        self._positions: dict[str, tuple[str | None, Offsets]] = {}
        self._cluster.close()

    def work(self) -> None:
        while self._settled:
            self._ranking.settle(*self._settled.popleft())
        if self._ranking.wants_refill():
            self._positions.pop(self._names.review, None)
        try:
            self._read()
            self.problem = None
        except TextclsError as error:
            self.problem = str(error)
            if isinstance(error, NotAuthorisedError):
                self.problem += f". The desk needs Read on {self._names.review}"
            self._cluster.close()

    def _read(self) -> None:
        ranking = self._ranking
        for batch in self._news(self._names.feedback, _NEWEST_FEEDBACK):
            for value in batch.values:
                with suppress(InputError):
                    id_, feedback = decode_feedback(value, 0)
                    # Its topic counts only if the item names one.
                    for topic in {feedback.topic, None}:
                        ranking.settle(feedback.task, item_key(id_, topic))
        for batch in self._news(self._names.review, _NEWEST_ITEMS):
            for value, timestamp in zip(batch.values, batch.timestamps, strict=True):
                if message := decode_review(value):
                    ranking.add(message, timestamp / 1000)
            # For memory's sake. A part of the topic is not offered: it may be all of one class.
            ranking.rank(self._active)
        self.lanes = ranking.rank(self._active)

    def _news(self, topic: str, most: int) -> Iterator[Batch]:
        """Yield the records since the last call, or about the `most` newest of them."""
        self._cluster.require(topic)
        topic_id, ends = self._cluster.topic_id(topic), self._cluster.ends(topic)
        known_id, known = self._positions.get(topic, (None, {}))
        known = known if known_id == topic_id else {}
        behind = {p: max(0, end - known.get(p, 0)) for p, end in ends.items()}
        if total := sum(behind.values()):
            share = min(1, most / total)
            starts = {p: end - math.ceil(share * behind[p]) for p, end in ends.items()}
            yield from self._cluster.read(topic, starts=starts)
        self._positions[topic] = topic_id, ends
