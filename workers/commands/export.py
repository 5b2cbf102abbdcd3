"""`textcls export`"""

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Annotated

import typer

from textcls.errors import InputError
from textcls.terminal.printing import counted
from workers.commands.training_file import JsonLinesOutput, Row, check_name, write_rows
from workers.kafka.cluster import Cluster
from workers.kafka.port import KafkaError
from workers.messages.documents import DocumentReader, DocumentSettings, Reading
from workers.messages.feedback import Feedback, decode_feedback, id_in_topic
from workers.messages.records import Batch
from workers.messages.review import decode_review
from workers.messages.tasks import MAIN, about_task
from workers.runtime.settings import KafkaSettings, Names


def export(
    output: JsonLinesOutput,
    names: Names,
    kafka: KafkaSettings,
    settings: DocumentSettings,
    days: Annotated[
        float | None, typer.Option(min=0, max=10_000, help="Only documents of the last N days.")
    ] = None,
    task: Annotated[
        str, typer.Option(help="The task, where a worker serves several models.")
    ] = MAIN,
) -> None:
    """Write a training file of the documents that have feedback or carry their true label."""
    check_name(output)
    since_ms = None if days is None else int((time.time() - days * 86_400) * 1000)
    skipped: Counter[str] = Counter()
    with Cluster(kafka) as cluster:
        topics, reader = cluster.document_topics(names), DocumentReader(settings, keep_pages=True)

        def readings() -> Iterator[Reading]:
            return (reader.read(batch) for t in topics for batch in cluster.read(t, since_ms))

        named = topics if names.has_several_sources else []
        verdicts = _latest_verdicts(cluster.read(names.feedback, since_ms), task, named, skipped)
        if named:
            _find_topics(verdicts, readings)
        rows = _labelled_rows(readings(), verdicts, task, bool(named), reader, skipped)
        if lacking := {key: verdicts[key] for key in verdicts.keys() - rows.keys()}:
            try:  # only the review topic has the text of what came over HTTP
                if cluster.partitions(names.review):
                    rows |= _reviewed_rows(cluster.read(names.review, since_ms), lacking)
            except KafkaError as error:
                print(f"Review items were not read: {error}", file=sys.stderr)
    skipped["unmatched verdict"] = len(verdicts.keys() - rows.keys())
    for what, count in (+skipped).items():
        print(f"Left out {counted(count, what)}", file=sys.stderr)
    if not rows:
        reason = f"no document in {', '.join(topics)} has feedback or a true label"
        raise InputError(about_task(task, reason))
    write_rows(output, rows.values())
    reviewed = len(rows.keys() & verdicts.keys())
    print(f"Wrote {counted(len(rows), 'document')} to {output}, {reviewed:,} labelled by feedback")


def _latest_verdicts(
    batches: Iterator[Batch], task: str, topics: list[str], skipped: Counter[str]
) -> dict[str, Feedback]:
    latest: dict[str, Feedback] = {}
    for batch in batches:
        for value, timestamp in zip(batch.values, batch.timestamps, strict=True):
            try:
                id_, feedback = decode_feedback(value, timestamp)
            except InputError:
                skipped["unreadable feedback message"] += 1
                continue
            if feedback.topic not in topics:
                feedback = feedback._replace(topic=None)
            id_ = id_in_topic(id_, feedback.topic)
            if feedback.task != task:
                skipped["other-task verdict"] += 1
            elif id_ not in latest or timestamp >= latest[id_].timestamp:
                latest[id_] = feedback
    return latest


def _find_topics(verdicts: dict[str, Feedback], readings: Callable[[], Iterator[Reading]]) -> None:
    """A verdict that names no topic is about the one that has its id, if just one has."""
    holders: dict[str, set[str]] = {id_: set() for id_, f in verdicts.items() if not f.topic}
    for documents, sources, *_ in readings() if holders else ():
        for document, topic in zip(documents, sources.topics, strict=True):
            holders.get(str(document.id), set()).add(topic)
    for id_, topics in holders.items():
        if len(topics) == 1:
            key, verdict = id_in_topic(id_, *topics), verdicts.pop(id_)
            verdicts[key] = max(verdict, verdicts.get(key, verdict), key=lambda f: f.timestamp)


def _labelled_rows(
    readings: Iterator[Reading],
    verdicts: Mapping[str, Feedback],
    task: str,
    by_topic: bool,
    reader: DocumentReader,
    skipped: Counter[str],
) -> dict[str, Row]:
    """Return the latest version of each document whose class is known."""
    rows: dict[str, Row] = {}
    timestamps: dict[str, int] = {}
    for documents, sources, rejects, _ in readings:
        skipped["unreadable document"] += len(rejects)
        for document, topic, timestamp in zip(
            documents, sources.topics, sources.timestamps, strict=True
        ):
            key = id_in_topic(document.id, topic if by_topic else None)
            carried = document.label if task == MAIN else None
            label = verdicts[key].truth if key in verdicts else carried
            if label is None or timestamp < timestamps.get(key, -1):
                continue
            rows[key] = Row(
                document.id, label, document.text, document.title, reader.page(document)
            )
            timestamps[key] = timestamp
    return rows


def _reviewed_rows(batches: Iterator[Batch], verdicts: Mapping[str, Feedback]) -> dict[str, Row]:
    return {
        key: Row(item.id, verdicts[key].truth, item.text, item.title)
        for batch in batches
        for item in filter(None, map(decode_review, batch.values))
        if (key := id_in_topic(item.id, item.topic)) in verdicts
    }
