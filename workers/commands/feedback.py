"""`textcls feedback`"""

import sys
from contextlib import closing
from itertools import batched
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from textcls.errors import InputError
from textcls.inputs.formats import read_batches
from textcls.inputs.options import ReadOptions
from textcls.terminal.printing import counted
from workers.commands.arguments import TaskStore
from workers.kafka import open_producer
from workers.kafka.cluster import Cluster
from workers.messages.feedback import decode_feedback
from workers.messages.tasks import MAIN, task_field
from workers.runtime.settings import KafkaSettings

_IN_FLIGHT = 2000


def feedback(
    files: Annotated[
        list[Path], typer.Argument(help="Sheets or other files with an id and a label in each row.")
    ],
    options: ReadOptions,
    store: TaskStore,
    kafka: KafkaSettings,
    editor: Annotated[str | None, typer.Option(help="Who gave them.")] = None,
    topic: Annotated[
        str | None, typer.Option(help="The documents' topic, where workers read several.")
    ] = None,
) -> None:
    """Send a file's verdicts to the feedback topic. If a row is wrong, none is sent."""
    names, task = store.names, store.task
    if task != MAIN:
        store.open_task()  # Readers would drop every verdict on a misspelled task.
    given = {"editor": editor, "topic": topic}
    about = task_field(task) | {name: value for name, value in given.items() if value}
    verdicts, unanswered = read_verdicts(files, options, about)
    if unanswered:
        print(f"Left out {counted(unanswered, 'row')} without a label", file=sys.stderr)
    if not verdicts:
        raise InputError("found no row with a label: name the labels' column with --label-column")
    with Cluster(kafka) as cluster:
        cluster.require(names.feedback)
    with closing(open_producer(kafka)) as producer:
        for ids in batched(verdicts, _IN_FLIGHT, strict=False):
            producer.send(
                names.feedback, [*map(str.encode, ids)], [*map(verdicts.__getitem__, ids)]
            )
            producer.flush()
    print(f"Sent {counted(len(verdicts), 'verdict')} to {names.feedback}")


def read_verdicts(
    files: list[Path], options: ReadOptions, about: dict[str, str]
) -> tuple[dict[str, bytes], int]:
    """Return each id's last verdict as a message, and how many rows have none."""
    verdicts, unanswered = {}, 0
    for batch in read_batches(files, options, labelled=True, needs_text=False):
        for place, row in zip(batch.places, batch.documents, strict=True):
            if row.label is None:
                unanswered += 1
                continue
            message = msgspec.json.encode({"id": row.id, "label": row.label} | about)
            try:
                if row.id is None:
                    raise InputError(
                        "it has no id: fill it in, or name the column with --id-column"
                    )
                verdicts[decode_feedback(message, 0)[0]] = message
            except InputError as error:
                raise InputError(f"{batch.file}, {batch.unit} {place}: {error}") from None
    return verdicts, unanswered
