"""`textcls status`"""

from collections.abc import Sequence

import typer

from textcls.errors import TextclsError
from workers.commands.arguments import Store
from workers.commands.learning import print_learning
from workers.commands.tables import print_table
from workers.commands.wording import describe_epoch, describe_role
from workers.kafka.cluster import Cluster
from workers.messages.tasks import MAIN, about_task
from workers.runtime.settings import KafkaSettings
from workers.status.drift import drift_warnings
from workers.status.redis import TaskStatus, check_redis
from workers.status.topics import check_topics
from workers.store.connection import address


def status(store: Store, kafka: KafkaSettings) -> None:
    """Show servers, topics, lag, models, workers and drift. Exit with 1 if anything is wrong."""
    registry = store.open()
    with Cluster(kafka) as cluster:
        try:
            topics, problems = check_topics(store.names, cluster, registry)
        except TextclsError as error:
            topics, problems = [], [str(error)]
    redis = check_redis(registry)
    problems += redis.problems

    redis_state = f"up, {redis.memory / 1e6:,.0f} MB" if redis.up else "unavailable"
    servers = [
        ("Kafka", kafka.kafka_bootstrap, "up" if topics else "unavailable"),
        ("Redis", address(registry.redis), redis_state),
    ]
    _section("Server|Address|State", servers)
    _section(
        "Topic|>Partitions|Read by|>Lag",
        [(t.name, t.partitions or "missing", t.reader, t.lag and f"{t.lag:,}") for t in topics],
    )
    warnings: list[str] = []
    for name, task in redis.tasks.items():
        if name != MAIN:
            print(f"Task {name}")
        warnings += [about_task(name, warning) for warning in _show_task(task)]
    _section("Warnings", [(warning,) for warning in warnings], style="yellow")
    if problems:
        print_table("What is wrong", [(problem,) for problem in problems], style="red")
        raise typer.Exit(1)
    print("Servers and processes are well." if warnings else "Nothing is wrong.")


def _show_task(task: TaskStatus) -> list[str]:
    """Print a task's models and workers, and return its warnings."""
    if deployment := task.deployment:
        models = [
            (v, describe_role(deployment, v), describe_epoch(deployment.models[v]))
            for v in filter(None, (deployment.active, deployment.candidate))
        ]
        _section("Model|Role|>Epoch", models)
    workers = [(w.worker, w.model or "none", w.epoch, w.candidate) for w in task.workers]
    _section("Worker|Model|>Epoch|Candidate", workers)
    if task.learning:
        print_learning(task.learning, task.registry.task, running=task.learner_runs, decisions=3)
        print()
    try:
        return list(drift_warnings(task.registry)) if deployment else []
    except TextclsError as error:
        return [f"drift is not known: {error}"]


def _section(columns: str, rows: Sequence[Sequence[object]], style: str = "") -> None:
    if rows:
        print_table(columns, rows, style)
        print()
