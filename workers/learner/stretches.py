"""Reading parts of a topic, so that the cost does not follow its length."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from workers.kafka.cluster import Cluster
from workers.messages.records import Batch, Offsets

_FIRST_STRETCH = 1_000
# Reading this many unwanted records costs about as much as starting a new read.
_GAP = 2_000


def backwards(
    cluster: Cluster, topic: str, most: int, ends: Offsets, floor: Offsets | None = None
) -> Iterator[Iterator[Batch]]:
    """Yield ever longer stretches from `ends` back toward `floor`, up to `most` records in all."""
    lowest = {p: max(at, (floor or {}).get(p, 0)) for p, at in cluster.starts(topic).items()}
    length = _FIRST_STRETCH
    while most > 0 and (ends := {p: end for p, end in ends.items() if end > lowest.get(p, end)}):
        step = min(length, -(-most // len(ends)))
        starts = {p: max(lowest[p], end - step) for p, end in ends.items()}
        yield cluster.read(topic, starts=starts, ends=ends)
        most -= sum(ends[p] - starts[p] for p in ends)
        ends, length = starts, 4 * length


def at_places(cluster: Cluster, places: Iterable[tuple[str, int, int]]) -> Iterator[Batch]:
    """Yield the records at these topics, partitions and offsets, except those that are gone."""
    wanted: defaultdict[str, set[tuple[int, int]]] = defaultdict(set)
    for topic, partition, offset in places:
        wanted[topic].add((partition, offset))
    for topic, own in wanted.items():
        firsts, lasts = cluster.starts(topic), cluster.ends(topic)
        left = sorted(
            (p, at) for p, at in own if firsts.get((topic, p), 0) <= at < lasts.get((topic, p), 0)
        )
        while left:
            starts: Offsets = {}
            ends: Offsets = {}
            for p, at in left:
                if at < ends.get((topic, p), at) + _GAP:
                    starts.setdefault((topic, p), at)
                    ends[topic, p] = at + 1
            for batch in cluster.read(topic, starts=starts, ends=ends):
                rows = enumerate(zip(batch.partitions, batch.offsets, strict=True))
                yield batch.take([row for row, place in rows if place in own])
            left = [(p, at) for p, at in left if at >= ends[topic, p]]
