"""`textcls dead-letters`"""

import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict
from datetime import UTC, datetime
from itertools import islice
from typing import Annotated, Any

import msgspec
import typer

from textcls.errors import InputError
from textcls.terminal.printing import counted, json_line, printable
from workers.kafka import open_producer
from workers.kafka.cluster import Cluster
from workers.kafka.port import SizeLimits
from workers.messages.dead_letters import ONLY_ROW, Notes, is_original, original_headers
from workers.messages.records import Batch, Record, record_size
from workers.runtime.settings import KafkaSettings, Names
from workers.store.connection import StoreError
from workers.store.registry import Registry, RegistrySettings, open_registry
from workers.store.replays import Replayed, last_replayed, note_replayed

Again = Annotated[bool, typer.Option("--all", help="Include those that were replayed before.")]


def show(
    names: Names,
    kafka: KafkaSettings,
    settings: RegistrySettings,
    again: Again = False,
    limit: Annotated[int | None, typer.Option(min=1, help="Stop after this many.")] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print JSON Lines, with whole values.")
    ] = False,
) -> None:
    """List the dead letters that have not been replayed."""
    registry = open_registry(settings, names.namespace)
    with Cluster(kafka) as cluster:
        entries = (
            e for batch in _pending(cluster, registry, names, again) for e in _entries(batch)
        )
        count = 0
        for entry in islice(entries, limit):
            print(json_line(msgspec.json.encode(entry)) if as_json else printable(_line(entry)))
            count += 1
    print(f"{counted(count, 'dead letter')} listed", file=sys.stderr)


def replay(
    names: Names, kafka: KafkaSettings, settings: RegistrySettings, again: Again = False
) -> None:
    """Send the dead letters back to their documents topic, each once."""
    registry = open_registry(settings, names.namespace)
    sent: Counter[str] = Counter()
    left = []
    with Cluster(kafka) as cluster:
        topics = cluster.document_topics(names) or [names.documents]
        cluster.require(*topics)
        limits = {topic: cluster.size_limit(topic) for topic in topics}
        with closing(open_producer(kafka, SizeLimits.within([*limits.values()]))) as producer:
            for batch in _pending(cluster, registry, names, again):
                for row in range(len(batch)):
                    record = _original(cluster, batch, row)
                    notes = Notes.read(batch.headers[row])
                    topic = notes.topic if notes and notes.topic in limits else topics[0]
                    if record and record_size(*record) <= limits[topic]:
                        producer.send(topic, [record.key], [record.value], [record.headers])
                        sent[topic] += 1
                    else:
                        left.append(f"{batch.partitions[row]}@{batch.offsets[row]}")
                producer.flush()
                cluster.commit(names.replay_group, batch.next_offsets())
                places = map(Replayed, batch.offsets, batch.timestamps, strict=True)
                with _warning("once Kafka forgets this replay, a later one will repeat it"):
                    note_replayed(registry, dict(zip(batch.partitions, places, strict=True)))
    for topic in sent or topics[:1]:
        print(f"Replayed {counted(sent[topic], 'dead letter')} to {topic}")
    if left:
        raise InputError(
            f"{len(left):,} not replayed, as the original is gone or too large for "
            f"its topic: {names.dead_letters} partition@offset {', '.join(left[:10])}"
        )


def _pending(cluster: Cluster, registry: Registry, names: Names, again: bool) -> Iterator[Batch]:
    topic = names.dead_letters
    cluster.require(topic)
    if again:
        return cluster.read(topic)
    starts = cluster.committed(names.replay_group, [topic])
    # Kafka drops the group's position after offsets.retention.minutes.
    if unknown := {
        p for (_, p), end in cluster.ends(topic).items() if end and (topic, p) not in starts
    }:
        with _warning("dead letters that were replayed long ago may be among these"):
            for partition, last in last_replayed(registry).items():
                if (
                    partition in unknown
                    and last.timestamp in cluster.fetch(topic, partition, last.offset).timestamps
                ):
                    starts[topic, partition] = last.offset + 1
    return cluster.read(topic, starts=starts)


@contextmanager
def _warning(consequence: str) -> Iterator[None]:
    """Dead letters can be listed and replayed while Redis is away."""
    try:
        yield
    except StoreError as error:
        print(printable(f"warning: {consequence}: {error}"), file=sys.stderr)


def _original(cluster: Cluster, batch: Batch, row: int) -> Record | None:
    notes = Notes.read(batch.headers[row])
    if notes and notes.omitted:
        found = cluster.fetch(notes.topic, notes.partition, notes.offset)
        if not (found and is_original(found, batch.headers[row], batch.timestamps[row])):
            return None
        only = [] if notes.row is None else [(ONLY_ROW, b"%d" % notes.row)]
        headers = [*original_headers(found.headers[0]), *only]
        return Record(found.keys[0], found.values[0] or b"", headers)
    return Record(batch.keys[row], batch.values[row] or b"", original_headers(batch.headers[row]))


def _entries(batch: Batch) -> Iterator[dict[str, Any]]:
    columns = batch.timestamps, batch.keys, batch.values, batch.headers
    for timestamp, key, value, headers in zip(*columns, strict=True):
        notes = Notes.read(headers) or Notes("unknown", "no worker wrote this", "?", -1, -1, False)
        time = datetime.fromtimestamp(timestamp // 1000, UTC).isoformat()
        yield {"time": time, **asdict(notes), "key": _text(key), "value": _text(value)}


def _text(data: bytes | None) -> str | None:
    return None if data is None else data.decode(errors="backslashreplace")


def _line(entry: dict[str, Any]) -> str:
    value = "(too large to copy)" if entry["omitted"] else (entry["value"] or "")[:60]
    place = (entry[name] for name in ("topic", "partition", "offset", "row"))
    source = "-".join(str(part) for part in place if part is not None)
    return f"{entry['time']}  {source}  {entry['reason']}: {entry['error']}  {value}"


dead_letters = {"list": show, "replay": replay}
