"""`textcls examples`"""

import sys
from typing import Annotated

import typer

from textcls.errors import InputError
from textcls.terminal.printing import counted
from workers.commands.arguments import TaskStore
from workers.commands.training_file import JsonLinesOutput, Row, check_name, write_rows
from workers.kafka.cluster import Cluster
from workers.learner.archive import Archive
from workers.learner.lessons import Lessons
from workers.messages.tasks import MAIN
from workers.runtime.settings import KafkaSettings, Names
from workers.store.learning import LearningStore


def export(output: JsonLinesOutput, store: TaskStore, kafka: KafkaSettings) -> None:
    """Write the learner's examples as a training file, with mapped labels and no held ones."""
    check_name(output)
    registry = store.open_task()
    model, learning = (
        registry.load_model(registry.require_deployment().active),
        LearningStore(registry),
    )
    known = {*model.labels, *(state.classes if (state := learning.read()) else ())}
    with Cluster(kafka) as cluster:
        (archive := Archive(cluster, kafka, store.names, store.task)).refresh()
    examples = archive.examples.values()
    lessons = Lessons.of(examples, known, learning.rulings(), multi_label=model.multi_label)
    documents = [verdict.document for verdict in lessons.usable]
    if left_out := len(examples) - len(documents):
        reason = "without a text, or with a label that is held or ignored"
        print(f"Left out {counted(left_out, 'verdict')} {reason}", file=sys.stderr)
    if not documents:
        raise InputError(f"{store.names.examples} has no example to write")
    write_rows(output, (Row(d.id, d.label or (), d.text, d.title) for d in documents))
    print(f"Wrote {counted(len(documents), 'example')} to {output}")


def delete(
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="The documents' ids.")],
    names: Names,
    kafka: KafkaSettings,
) -> None:
    """Delete documents from every task's examples, and never keep them again."""
    with Cluster(kafka) as cluster:
        (archive := Archive(cluster, kafka, names, MAIN)).refresh()
        found = archive.delete(ids)
    print(f"Deleted {counted(found, 'example')}, and barred {counted(len(set(ids)), 'id')}.")


examples = {"export": export, "delete": delete}
