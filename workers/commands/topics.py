"""`textcls topics`"""

from typing import Annotated

import typer

from textcls.terminal.printing import counted
from workers.kafka.cluster import Cluster
from workers.runtime.settings import KafkaSettings, Names


def show(names: Names, kafka: KafkaSettings) -> None:
    """List the topics and their partitions."""
    with Cluster(kafka) as cluster:
        for topic in names.topics:
            count = len(cluster.partitions(topic))
            print(f"{topic}: {counted(count, 'partition') if count else 'missing'}")


def create(
    names: Names,
    kafka: KafkaSettings,
    partitions: Annotated[
        int,
        typer.Option(min=1, envvar="TEXTCLS_PARTITIONS", help="The most workers that can be busy."),
    ] = 6,
    replication: Annotated[
        int | None,
        typer.Option(
            min=1, envvar="TEXTCLS_REPLICATION", help="Copies; 3, or as many as there are brokers."
        ),
    ] = None,
) -> None:
    """Create the topics that are missing, and leave the others as they are."""
    with Cluster(kafka) as cluster:
        created = cluster.create_topics(names.topics, partitions, replication)
    for topic in names.topics:
        print(f"{topic}: {'created' if topic in created else 'exists'}")


topics = {"list": show, "create": create}
