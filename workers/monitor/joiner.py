"""Applies batches of labels and feedback to the join's entries in Redis.

Reading each id's entry before writing it would cost a round trip, and most ids have none. So the
joiner works out each new entry as if the id were new, and asks the store for a compare-and-set.
The store returns the entries that it found instead, and the joiner tries those ids again.

The rules in entries.py are too slow to run for every label. But thousands of ids in a batch get
the same label from the same model and have no entry, so they all get the same new entry. Such a
group is a "case", and the rules run once for each case.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import batched, compress, count, starmap
from typing import Any

import msgspec
import numpy as np
from xxhash import xxh3_64_intdigest

from textcls.kernels.arrays import I64, U64
from textcls.labels.message import Opinion, Score
from workers.messages.feedback import Feedback, LabelRecord, id_in_topic
from workers.monitor.classes import FindClasses
from workers.monitor.entries import (
    Context,
    Entry,
    Outcome,
    Prediction,
    changes,
    with_feedback,
    with_label,
)
from workers.monitor.traffic import count_agreement, count_traffic
from workers.store.join import TOP_TIER, JoinStore, Pool, Stored, Swap, tiers_of
from workers.store.windows import Change

_ENTRY = msgspec.msgpack.Decoder(Entry)
_MOST_LOOKUPS = 10_000  # in one script, which holds up Redis

# One message about an id: a Feedback, or the fields of a Prediction. Those stay a plain tuple until
# the rules need them, since one is made for every label and a tuple is the quickest to make.
_News = tuple[Any, ...]
# An id's messages in this batch, in order, and the entry that we expect Redis to hold for it.
_Case = tuple[tuple[_News, ...], Stored | None]


@dataclass(frozen=True)
class Joiner:
    store: JoinStore
    classes: FindClasses
    rollouts: Callable[[], Mapping[frozenset[str], str]]

    def add_labels(self, records: Sequence[LabelRecord], now: int) -> None:
        rollouts = self.rollouts()
        cells = count_traffic(records) | count_agreement(records, rollouts, self.classes)
        traffic = [(now, cell, amount) for cell, amount in cells.items()]
        if topics := set(filter(None, [record.topic for record in records])):
            self.store.note_topics(topics)
            ids = _hashes([id_in_topic(record.id, record.topic) for record in records])
        else:
            ids = _hashes([record.id for record in records])
        # Drop early the labels that the shelf's sample would refuse. Our copy of its level may be
        # old, but a level never falls, so no label is dropped wrongly.
        if level := self.store.level(self.store.open_shelf(Pool.LABELS, now)):
            kept = (tiers_of(ids) >= level) | np.array([bool(r.review) for r in records], bool)
            ids, records = ids[kept], list(compress(records, kept.tolist()))
        others = [r.other and _bare(r.other) for r in records]
        news = [
            (r.model, r.label, r.review, r.truth, None, other)
            if r.labels is None
            else (r.model, _names(r.labels), r.review, r.truth, None, other, bool(r.reason))
            for r, other in zip(records, others, strict=True)
        ]
        self._apply(ids, news, traffic, rollouts, now)

    def add_feedback(self, items: Sequence[tuple[str, Feedback]], now: int) -> Counter[Outcome]:
        ids = _hashes(self._ids_in_topics(items, now))
        return self._apply(ids, (feedback for _, feedback in items), [], self.rollouts(), now)

    def _ids_in_topics(self, items: Sequence[tuple[str, Feedback]], now: int) -> list[str]:
        """Feedback that names no topic is about the one that has its id, if just one has."""
        topics = self.store.topics()
        unplaced = {id_ for id_, feedback in items if feedback.topic not in topics}
        candidates = [(id_, topic) for id_ in unplaced for topic in topics]
        holders: defaultdict[str, list[str]] = defaultdict(list)
        for some in batched(candidates, _MOST_LOOKUPS, strict=False):
            hashes = _hashes(starmap(id_in_topic, some))
            for id_, topic in compress(some, self.store.holds(hashes, now)):
                holders[id_].append(topic)
        only = {id_: found[0] for id_, found in holders.items() if len(found) == 1}
        return [id_in_topic(i, f.topic if f.topic in topics else only.get(i)) for i, f in items]

    def _apply(
        self,
        ids: U64,
        news: Iterable[_News],
        traffic: list[Change],
        rollouts: Mapping[frozenset[str], str],
        now: int,
    ) -> Counter[Outcome]:
        """Store the news of each id, and count `traffic` once. Return what became of feedback."""
        ids, codes, cases = _first_cases(ids, news)
        outcomes: Counter[Outcome] = Counter()
        while len(ids) or traffic:
            round_ = _Round(self, rollouts, now)
            # An id's tier decides which samples hold it, so a plan is for a case and a tier. Tiers
            # from the highest level up are in every sample, and can share one plan.
            tiers = np.minimum(tiers_of(ids), round_.top_level)
            kinds, choices = np.unique(codes * (TOP_TIER + 1) + tiers, return_inverse=True)
            plans = [
                round_.plan(cases[kind // (TOP_TIER + 1)], kind % (TOP_TIER + 1))
                for kind in kinds.tolist()
            ]
            surprises = self.store.swap(ids, choices, [swap for swap, _ in plans], traffic, now)
            if surprises is None:
                continue  # a shelf's level changed, so the plans were for the wrong samples
            again = np.isin(ids, np.fromiter(surprises, np.uint64))
            for (_, met), done in zip(plans, np.bincount(choices[~again]).tolist(), strict=False):
                for outcome in met:
                    outcomes[outcome] += done
            ids, traffic = ids[again], []
            pending = zip(ids.tolist(), codes[again].tolist(), strict=True)
            codes, cases = _numbered([(cases[code][0], surprises[id_]) for id_, code in pending])
        return +outcomes


class _Round:
    """Plans one compare-and-set, from the shelves' levels as the store last reported them."""

    def __init__(self, joiner: Joiner, rollouts: Mapping[frozenset[str], str], now: int) -> None:
        self._store, self._classes = joiner.store, joiner.classes
        self._rollouts, self._now = rollouts, now
        self._shelves = {pool: self._store.open_shelf(pool, now) for pool in Pool}
        self._levels = {pool: self._store.level(name) for pool, name in self._shelves.items()}
        self._sample_level = self._store.pool(Pool.LABELS).level
        self.top_level = max(self._sample_level, *self._levels.values())

    def plan(self, case: _Case, tier: int) -> tuple[Swap, list[Outcome]]:
        """Run the rules on a case. Return the write to ask for, and each feedback's outcome."""
        news, stored = case
        old = entry = _ENTRY.decode(stored.entry) if stored else Entry()
        shelf, outcomes = stored.shelf if stored else "", []
        for fields in news:
            item = fields if isinstance(fields, Feedback) else Prediction(*fields)
            pool = _pool_that_samples(item, shelf)
            level = self._levels[pool] if pool else 0
            if tier < level:
                if isinstance(item, Feedback):
                    outcomes.append(Outcome.UNSAMPLED)
                continue
            if pool and not shelf:
                shelf = self._shelves[pool]
            # A verdict stands for 2**level documents. One that needs a stored entry was also
            # subject to the sample of that entry's shelf, so the thinner sample sets its weight.
            if pool is not Pool.FEEDBACK:
                level = max(level, self._store.level(shelf))
            in_sample = tier >= self._sample_level
            context = Context(self._now, level, in_sample, self._classes, self._rollouts)
            if isinstance(item, Feedback):
                entry, outcome = with_feedback(entry, item, context)
                outcomes.append(outcome)
            else:
                entry = with_label(entry, item, context)
        if entry == old:
            return Swap(stored, None, []), outcomes
        new = Stored(shelf, msgspec.msgpack.encode(entry))
        return Swap(stored, new, list(changes(old, entry))), outcomes


def _names(labels: Sequence[Score]) -> tuple[str, ...]:
    return tuple(sorted([score.label for score in labels]))


def _bare(other: Opinion) -> Opinion:
    """Leave out the second model's confidence, or nearly every id would be a case of its own."""
    if other.labels is None:
        return Opinion(other.model, other.label)
    return Opinion(other.model, None, labels=tuple(sorted(other.labels)), reason=other.reason)


def _pool_that_samples(item: Prediction | Feedback, shelf: str) -> Pool | None:
    """Name the pool whose sample an id must be in for this news to count, if any."""
    if isinstance(item, Prediction):
        return Pool.REVIEW if item.review else Pool.LABELS
    # Feedback that repeats the model's label (an echo) gives a verdict even if the label message
    # was dropped. Weighting it by the labels' sample would count it too often.
    if not shelf or (item.echo and not shelf.startswith(Pool.REVIEW)):
        return Pool.FEEDBACK
    return None


def _first_cases(ids: U64, news: Iterable[_News]) -> tuple[U64, I64, list[_Case]]:
    """Return the distinct ids, the number of each one's case, and the cases."""
    in_order = np.sort(ids)
    if (in_order[1:] != in_order[:-1]).all():  # no id repeats, as is usual: skip the grouping
        codes, items = _numbered(news)
        return ids, codes, [((item,), None) for item in items]
    by_id: defaultdict[int, list[_News]] = defaultdict(list)
    for id_, item in zip(ids.tolist(), news, strict=True):
        by_id[id_].append(item)
    cases: list[_Case] = [(tuple(items), None) for items in by_id.values()]
    return np.fromiter(by_id, np.uint64), *_numbered(cases)


def _numbered[Key: Hashable](items: Iterable[Key]) -> tuple[I64, list[Key]]:
    """Return each item's position among the distinct ones, and those."""
    numbers: defaultdict[Key, int] = defaultdict(count().__next__)
    return np.fromiter(map(numbers.__getitem__, items), np.int64), list(numbers)


def _hashes(ids: Iterable[object]) -> U64:
    return np.fromiter(map(xxh3_64_intdigest, map(str.encode, map(str, ids))), np.uint64)
