"""`textcls tail`"""

import re
import sys
from typing import Annotated, Literal

import typer

from workers.kafka.cluster import Cluster
from workers.settings import KafkaSettings, Names

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")


def tail(
    names: Names,
    kafka: KafkaSettings,
    topic: Annotated[
        Literal["labels", "review", "documents", "feedback"],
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
    name: str = getattr(names, topic)
    left = count or sys.maxsize
    with Cluster(kafka) as cluster:
        cluster.require(name)
        starts = None if from_beginning else cluster.ends(name)
        print(f"Watching {name}", file=sys.stderr)
        for batch in cluster.read(name, starts=starts, follow=True):
            for value in batch.values[:left]:
                print(escape_controls((value or b"null").decode(errors="replace")))
            sys.stdout.flush()
            left -= len(batch)
            if left <= 0:
                return


def escape_controls(text: str) -> str:
    """Spell control characters as JSON does, so that they can't act on a terminal."""
    return _CONTROLS.sub(lambda control: f"\\u{ord(control[0]):04x}", text)
