"""Join batches of labels and feedback, in one or two round trips to Redis a batch.

The joiner assumes that every id is new, works out its entry and counts, and has the store keep them
where that is so. For the other ids it learns the entries that exist, and tries again. Ids with the
same news and the same entry are worked out once, so a label costs little more than its hash.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress, count
from typing import Any

import msgspec
import numpy as np
from xxhash import xxh3_64_intdigest

from textcls.kernels.arrays import I64, U64
from workers.messages.feedback import Feedback, Label, LabelRecord, Other
from workers.monitor.entries import Context, Entry, Outcome, changes, with_feedback, with_label
from workers.monitor.traffic import count_agreement, count_traffic
from workers.store.join import TOP_TIER, JoinStore, Pool, Stored, Swap, tiers_of
from workers.store.windows import Change

_ENTRY = msgspec.msgpack.Decoder(Entry)

# A Feedback, or the fields of a Label: a plain tuple is several times quicker to make.
_News = tuple[Any, ...]
# What a batch says of an id, in order, and the entry that the id is thought to have.
_Case = tuple[tuple[_News, ...], Stored | None]


@dataclass(frozen=True)
class Joiner:
    store: JoinStore
    classes: Callable[[str], Collection[str] | None]
    rollouts: Callable[[], Mapping[frozenset[str], str]]

    def add_labels(self, records: Sequence[LabelRecord], now: int) -> None:
        rollouts = self.rollouts()
        cells = count_traffic(records) | count_agreement(records, rollouts, self.classes)
        traffic = [(now, cell, amount) for cell, amount in cells.items()]
        ids = _hashes([record.id for record in records])
        # Levels only rise on an open shelf, so what is outside the sample now will stay outside.
        if level := self.store.level(self.store.open_shelf(Pool.LABELS, now)):
            kept = (tiers_of(ids) >= level) | np.array([bool(r.review) for r in records], bool)
            ids, records = ids[kept], list(compress(records, kept.tolist()))
        # Without its confidence, the other model's opinion is the same news for many ids.
        news = [
            (r.model, r.label, r.review, r.truth, r.other and Other(r.other.model, r.other.label))
            for r in records
        ]
        self._apply(ids, news, traffic, rollouts, now)

    def add_feedback(self, items: Sequence[tuple[str, Feedback]], now: int) -> Counter[Outcome]:
        ids = _hashes([id_ for id_, _ in items])
        return self._apply(ids, (feedback for _, feedback in items), [], self.rollouts(), now)

    def _apply(
        self,
        ids: U64,
        news: Iterable[_News],
        traffic: list[Change],
        rollouts: Mapping[frozenset[str], str],
        now: int,
    ) -> Counter[Outcome]:
        ids, codes, cases = _first_cases(ids, news)
        outcomes: Counter[Outcome] = Counter()
        while len(ids) or traffic:
            round_ = _Round(self, rollouts, now)
            # Tiers at or above every level fare alike.
            tiers = np.minimum(tiers_of(ids), round_.top_level)
            kinds, choices = np.unique(codes * (TOP_TIER + 1) + tiers, return_inverse=True)
            plans = [
                round_.plan(cases[kind // (TOP_TIER + 1)], kind % (TOP_TIER + 1))
                for kind in kinds.tolist()
            ]
            surprises = self.store.swap(ids, choices, [swap for swap, _ in plans], traffic, now)
            if surprises is None:
                continue
            again = np.isin(ids, np.fromiter(surprises, np.uint64))
            for (_, met), done in zip(plans, np.bincount(choices[~again]).tolist(), strict=False):
                for outcome in met:
                    outcomes[outcome] += done
            ids, traffic = ids[again], []
            pending = zip(ids.tolist(), codes[again].tolist(), strict=True)
            codes, cases = _numbered([(cases[code][0], surprises[id_]) for id_, code in pending])
        return +outcomes


class _Round:
    """One try, under the levels that the store last reported."""

    def __init__(self, joiner: Joiner, rollouts: Mapping[frozenset[str], str], now: int) -> None:
        self._store, self._classes = joiner.store, joiner.classes
        self._rollouts, self._now = rollouts, now
        self._shelves = {pool: self._store.open_shelf(pool, now) for pool in Pool}
        self._levels = {pool: self._store.level(name) for pool, name in self._shelves.items()}
        self._sample_level = self._store.pool(Pool.LABELS).level
        self.top_level = max(self._sample_level, *self._levels.values())

    def plan(self, case: _Case, tier: int) -> tuple[Swap, list[Outcome]]:
        news, stored = case
        old = entry = _ENTRY.decode(stored.entry) if stored else Entry()
        shelf, outcomes = stored.shelf if stored else "", []
        for fields in news:
            item = fields if isinstance(fields, Feedback) else Label(*fields)
            pool = _pool_that_samples(item, shelf)
            level = self._levels[pool] if pool else 0
            if tier < level:
                if isinstance(item, Feedback):
                    outcomes.append(Outcome.UNSAMPLED)
                continue
            if pool and not shelf:
                shelf = self._shelves[pool]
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


def _pool_that_samples(item: Label | Feedback, shelf: str) -> Pool | None:
    """Name the pool whose sample an id must be in for this news to count, if any."""
    if isinstance(item, Label):
        return Pool.REVIEW if item.review else Pool.LABELS
    # An echo counts whether or not its label was kept, so the labels' sample must not weight it.
    if not shelf or (item.echo and not shelf.startswith(Pool.REVIEW)):
        return Pool.FEEDBACK
    return None


def _first_cases(ids: U64, news: Iterable[_News]) -> tuple[U64, I64, list[_Case]]:
    """Return the distinct ids, the number of each one's case, and the cases."""
    in_order = np.sort(ids)
    if (in_order[1:] != in_order[:-1]).all():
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


def _hashes(ids: Iterable[str | int]) -> U64:
    return np.fromiter(map(xxh3_64_intdigest, map(str.encode, map(str, ids))), np.uint64)
