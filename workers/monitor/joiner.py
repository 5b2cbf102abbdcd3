"""Join batches of labels and feedback, in one or two round trips to Redis a batch.

The joiner assumes that every id is new, works out the entries and counts, and asks the store to
commit them if that is so. If not, it learns the entries that exist and tries again. Ids with the
same news and the same entry are worked out once, so a label costs little more than its hash.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from math import fsum
from typing import Any, NamedTuple

import msgspec
from xxhash import xxh3_64_intdigest

from workers.monitor.entries import (
    Context,
    Entry,
    Feedback,
    Label,
    Outcome,
    changes,
    with_feedback,
    with_label,
)
from workers.monitor.messages import LabelRecord
from workers.store.join import JoinStore, Pool, Stored, Write, tier_of
from workers.store.windows import SCALE, Cell, ConfidenceSum, KnownSum, Labelled

_ENTRY = msgspec.msgpack.Decoder(Entry)

_Counts = Counter[tuple[int, Cell]]
# A Feedback, or the fields of a Label: a plain tuple is several times quicker to make.
_News = tuple[Any, ...]


class _Result(NamedTuple):
    new: Stored | None
    changes: list[tuple[int, Cell, int]]
    outcomes: list[Outcome]


@dataclass(frozen=True)
class Joiner:
    store: JoinStore
    classes: Callable[[str], Collection[str] | None]
    rollouts: Callable[[], Mapping[frozenset[str], str]]

    def add_labels(self, records: Sequence[LabelRecord], now: int) -> None:
        ids = [xxh3_64_intdigest(str(record.id).encode()) for record in records]
        # Levels only rise on an open shelf, so what is outside the sample now will stay outside.
        below = 1 << 64 - self._open_level(Pool.LABELS, now)
        news = [
            (id_, (r.model, r.label, r.review, r.truth, r.other and (r.other.model, r.other.label)))
            for id_, r in zip(ids, records, strict=True)
            if id_ < below or r.review
        ]
        self._apply(news, _traffic(records, now), now)

    def add_feedback(self, items: Sequence[tuple[str, Feedback]], now: int) -> Counter[Outcome]:
        news = [(xxh3_64_intdigest(id_.encode()), feedback) for id_, feedback in items]
        return self._apply(news, Counter(), now)

    def _apply(
        self, news: Sequence[tuple[int, _News]], traffic: _Counts, now: int
    ) -> Counter[Outcome]:
        groups = _group(news)
        rollouts = self.rollouts()
        found: dict[int, Stored | None] = {}
        while True:
            writes, counts, outcomes = self._plan(groups, found, rollouts, now)
            counts.update(traffic)
            surprises = self.store.commit(writes, counts, now)
            if surprises is None:
                return outcomes
            found |= surprises

    def _plan(
        self,
        groups: Mapping[tuple[_News, ...], list[int]],
        found: Mapping[int, Stored | None],
        rollouts: Mapping[frozenset[str], str],
        now: int,
    ) -> tuple[list[Write], _Counts, Counter[Outcome]]:
        writes: list[Write] = []
        counts: _Counts = Counter()
        outcomes: Counter[Outcome] = Counter()
        levels = {pool: self._open_level(pool, now) for pool in Pool}
        sample_level = self.store.pool(Pool.LABELS).level
        # Tiers at or above every level fare alike.
        top = max(sample_level, *levels.values())

        @cache
        def result(news: tuple[_News, ...], stored: Stored | None, tier: int) -> _Result:
            old = entry = _ENTRY.decode(stored.entry) if stored else Entry()
            shelf, met = stored.shelf if stored else "", []
            for item in news:
                pool = _pool_that_samples(item, shelf)
                if pool and tier < levels[pool]:
                    met += [Outcome.UNSAMPLED] * isinstance(item, Feedback)
                    continue
                shelf = shelf or self.store.open_shelf(pool or Pool.FEEDBACK, now)
                level = levels[pool] if pool else 0
                if pool is not Pool.FEEDBACK:
                    level = max(level, self.store.level(shelf))
                context = Context(now, level, tier >= sample_level, self.classes, rollouts)
                if isinstance(item, Feedback):
                    entry, outcome = with_feedback(entry, item, context)
                    met.append(outcome)
                else:
                    entry = with_label(entry, Label(*item), context)
            if entry == old:
                return _Result(None, [], met)
            new = Stored(shelf, msgspec.msgpack.encode(entry))
            return _Result(new, list(changes(old, entry)), met)

        for news, ids in groups.items():
            alike: defaultdict[tuple[Stored | None, int], list[int]] = defaultdict(list)
            for id_ in ids:
                alike[found.get(id_), tier_of(id_)].append(id_)
            for (stored, tier), members in alike.items():
                new, changed, met = result(news, stored, min(tier, top))
                writes.append(Write(tier, members, stored, new))
                for at, cell, amount in changed:
                    counts[at, cell] += amount * len(members)
                for outcome in met:
                    outcomes[outcome] += len(members)
        return writes, counts, outcomes

    def _open_level(self, pool: Pool, now: int) -> int:
        return self.store.level(self.store.open_shelf(pool, now))


def _pool_that_samples(item: _News, shelf: str) -> Pool | None:
    """Name the pool whose sample an id must be in for this news to count, if any."""
    if not isinstance(item, Feedback):
        return Pool.REVIEW if Label(*item).review else Pool.LABELS
    # An echo counts whether or not its label was kept, so the labels' sample must not weight it.
    if not shelf or (item.echo and not shelf.startswith(Pool.REVIEW)):
        return Pool.FEEDBACK
    return None


def _group(news: Sequence[tuple[int, _News]]) -> dict[tuple[_News, ...], list[int]]:
    """Gather the ids that have the same news, in the same order."""
    groups: defaultdict[tuple[_News, ...], list[int]] = defaultdict(list)
    if len({id_ for id_, _ in news}) == len(news):
        for id_, item in news:
            groups[item,].append(id_)
        return groups
    by_id: defaultdict[int, list[_News]] = defaultdict(list)
    for id_, item in news:
        by_id[id_].append(item)
    for id_, items in by_id.items():
        groups[tuple(items)].append(id_)
    return groups


def _traffic(records: Sequence[LabelRecord], now: int) -> _Counts:
    """Count what needs no verdict, over every label, in the sample or not."""
    counts: _Counts = Counter()
    for model in {record.model for record in records}:
        own = [record for record in records if record.model == model]
        for label, count in Counter([record.label for record in own]).items():
            counts[now, Labelled(model, label)] = count
        confidence = fsum([record.confidence for record in own if record.label is not None])
        counts[now, ConfidenceSum(model)] = round(confidence * SCALE)
        counts[now, KnownSum(model)] = round(fsum([record.known for record in own]) * SCALE)
    return counts
