"""`textcls dead-letters`"""

import sys
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict
from datetime import UTC, datetime
from itertools import islice
from typing import Annotated, Any

import msgspec
import typer

from textcls.errors import InputError
from textcls.terminal import counted, json_line, printable
from workers.dead_letters import Notes, original_headers
from workers.kafka import open_producer
from workers.kafka.cluster import Cluster
from workers.kafka.port import Batch, Record, SizeLimits, record_size
from workers.settings import KafkaSettings, Names

Again = Annotated[bool, typer.Option("--all", help="Include those that were replayed before.")]


def show(
    names: Names,
    kafka: KafkaSettings,
    again: Again = False,
    limit: Annotated[int | None, typer.Option(min=1, help="Stop after this many.")] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print JSON Lines, with whole values.")
    ] = False,
) -> None:
    """List the dead letters that have not been replayed."""
    with Cluster(kafka) as cluster:
        entries = (e for batch in _pending(cluster, names, again) for e in _entries(batch))
        count = 0
        for entry in islice(entries, limit):
            print(json_line(msgspec.json.encode(entry)) if as_json else printable(_line(entry)))
            count += 1
    print(f"{counted(count, 'dead letter')} listed", file=sys.stderr)


def replay(names: Names, kafka: KafkaSettings, again: Again = False) -> None:
    """Send the dead letters back to the documents topic, each once."""
    sent, left = 0, []
    with Cluster(kafka) as cluster:
        cluster.require(names.documents)
        limit = cluster.size_limit(names.documents)
        with closing(open_producer(kafka, SizeLimits.within([limit]))) as producer:
            for batch in _pending(cluster, names, again):
                for row in range(len(batch)):
                    record = _original(cluster, batch, row)
                    if record and record_size(*record) <= limit:
                        producer.send(
                            names.documents, [record.key], [record.value], [record.headers]
                        )
                        sent += 1
                    else:
                        left.append(f"{batch.partitions[row]}@{batch.offsets[row]}")
                producer.flush()
                cluster.commit(names.replay_group, batch.next_offsets())
    print(f"Replayed {counted(sent, 'dead letter')} to {names.documents}")
    if left:
        raise InputError(
            f"{len(left):,} not replayed, as the original is gone or too large for "
            f"{names.documents}: {names.dead_letters} partition@offset {', '.join(left[:10])}"
        )


def _pending(cluster: Cluster, names: Names, again: bool) -> Iterator[Batch]:
    cluster.require(names.dead_letters)
    starts = None if again else cluster.committed(names.replay_group, [names.dead_letters])
    return cluster.read(names.dead_letters, starts=starts)


def _original(cluster: Cluster, batch: Batch, row: int) -> Record | None:
    notes = Notes.read(batch.headers[row])
    if notes and notes.omitted:
        batch, row = cluster.fetch(notes.topic, notes.partition, notes.offset), 0
    if not batch:
        return None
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
    return "{time}  {topic}-{partition}-{offset}  {reason}: {error}  ".format_map(entry) + value


dead_letters = {"list": show, "replay": replay}
