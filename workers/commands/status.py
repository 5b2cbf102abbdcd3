"""`textcls status`"""

import typer

from workers.commands.tables import print_table
from workers.commands.wording import describe_epoch, describe_role
from workers.kafka.cluster import Cluster
from workers.runtime.settings import KafkaSettings, Names
from workers.status.overview import take_status
from workers.store.connection import address
from workers.store.registry import RegistrySettings, open_registry


def status(names: Names, kafka: KafkaSettings, settings: RegistrySettings) -> None:
    """Show servers, topics, lag, models, workers and drift. Exit with 1 if anything is wrong."""
    registry = open_registry(settings, names.namespace)
    with Cluster(kafka) as cluster:
        found = take_status(names, cluster, registry)
    redis_state = f"up, {found.redis.memory / 1e6:,.0f} MB" if found.redis.up else "unavailable"
    tables: dict[str, list[tuple[object, ...]]] = {
        "Server|Address|State": [
            ("Kafka", kafka.kafka_bootstrap, "up" if found.kafka_up else "unavailable"),
            ("Redis", address(registry.redis), redis_state),
        ],
        "Topic|>Partitions|Read by|>Lag": [
            (
                t.name,
                t.partitions or "missing",
                t.reader or "",
                "" if t.lag is None else f"{t.lag:,}",
            )
            for t in found.topics
        ],
        "Model|Role|>Epoch": [
            (
                version,
                describe_role(deployment, version),
                describe_epoch(deployment.models[version]),
            )
            for deployment in filter(None, [found.redis.deployment])
            for version in filter(None, (deployment.active, deployment.candidate))
        ],
        "Worker|Model|>Epoch|Candidate": [
            (w.worker, w.model or "none", "" if w.epoch is None else w.epoch, w.candidate or "")
            for w in found.redis.workers
        ],
    }
    for columns, rows in tables.items():
        if rows:
            print_table(columns, rows)
            print()
    if found.warnings:
        print_table("Warnings", [(warning,) for warning in found.warnings], style="yellow")
        print()
    if found.problems:
        print_table("What is wrong", [(problem,) for problem in found.problems], style="red")
        raise typer.Exit(1)
    print("Servers and processes are well." if found.warnings else "Nothing is wrong.")
