"""`textcls send`"""

import time
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from textcls.errors import InputError
from textcls.inputs.formats import listed, read_messages
from textcls.inputs.options import ReadOptions
from textcls.terminal.printing import counted
from workers.kafka import open_producer
from workers.kafka.cluster import Cluster
from workers.kafka.port import SizeLimits
from workers.messages.records import record_size
from workers.runtime.settings import KafkaSettings, Names
from workers.runtime.signals import Interruption

_IN_FLIGHT = 2000


def send(
    options: ReadOptions,
    names: Names,
    kafka: KafkaSettings,
    files: Annotated[
        list[Path] | None, typer.Argument(help="Documents; standard input without any, or with -.")
    ] = None,
    rate: Annotated[
        float | None, typer.Option(min=0.001, help="Documents a second; no limit without it.")
    ] = None,
) -> None:
    """Produce files' documents to the documents topic, keyed by their ids."""
    with Cluster(kafka) as cluster:
        cluster.require(names.documents)
        limit = cluster.size_limit(names.documents)
    messages = read_messages(files, options)
    # A pipe may pause, so each of its rows leaves at once.
    piped = "-" in map(str, listed(files))
    step = 1 if piped else int(min(max((rate or float("inf")) / 50, 1), _IN_FLIGHT))
    sent = flushed = 0
    started = time.monotonic()
    stopped = False
    with (
        closing(open_producer(kafka, SizeLimits.within([limit]))) as producer,
        Interruption() as interruption,
    ):
        try:
            while True:
                with interruption.allowed():
                    if not (rows := list(islice(messages, step))):
                        break
                    if rate:
                        time.sleep(max(0, started + sent / rate - time.monotonic()))
                keys = [None if row.id is None else str(row.id).encode() for row, _ in rows]
                values = [value for _, value in rows]
                for number, size in enumerate(
                    map(record_size, keys, values, strict=True), sent + 1
                ):
                    if size > limit:
                        raise InputError(
                            f"document {number:,} has {size:,} bytes, and {names.documents} takes "
                            f"{limit:,}: raise the topic's max.message.bytes"
                        )
                producer.send(names.documents, keys, values)
                sent += len(rows)
                if rate or sent - flushed >= _IN_FLIGHT:
                    producer.flush()
                    flushed = sent
        except InputError as error:
            producer.flush()
            raise InputError(f"{error} (the first {sent:,} documents were sent)") from None
        except KeyboardInterrupt:
            stopped = True
        producer.flush()
    report = f"Sent {counted(sent, 'document')} to {names.documents}"
    if stopped and interruption.received:
        print(f"{report}, then stopped by {interruption.received.name}")
        raise typer.Exit(128 + interruption.received)
    print(report)
