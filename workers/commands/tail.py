"""`textcls tail`"""

import sys
from typing import Annotated, Literal

import typer

from textcls.terminal.printing import json_line
from workers.kafka.cluster import Cluster
from workers.runtime.settings import KafkaSettings, Names


def tail(
    names: Names,
    kafka: KafkaSettings,
    topic: Annotated[
        Literal["labels", "review", "documents", "feedback", "final-labels"],
        typer.Argument(help="The topic to watch."),
    ] = "labels",
    from_beginning: Annotated[
        bool, typer.Option("--from-beginning", help="Start at the oldest message.")
    ] = False,
    count: Annotated[
        int | None, typer.Option("--count", "-n", min=1, help="Stop after this many.")
    ] = None,
) -> None:
    """Print a topic's messages as they arrive, one a line."""
    name: str = getattr(names, topic.replace("-", "_"))
    left = count or sys.maxsize
    with Cluster(kafka) as cluster:
        cluster.require(name)
        starts = None if from_beginning else cluster.ends(name)
        print(f"Watching {name}", file=sys.stderr)
        for batch in cluster.read(name, starts=starts, follow=True):
            for value in batch.values[:left]:
                print(json_line(value or b"null"))
            sys.stdout.flush()
            left -= len(batch)
            if left <= 0:
                return
