"""`textcls models`"""

from typing import Annotated

import typer

from workers.commands.arguments import TaskStore
from workers.commands.tables import print_table, when
from workers.commands.wording import describe_change, describe_epoch, describe_role
from workers.store.deployment import Deployment, model_name
from workers.store.registry import Registry


def show(store: TaskStore) -> None:
    """List the published models, newest first. Accuracy is out of fold, from training."""
    registry = store.open_task()
    deployment = registry.require_deployment()
    _list(registry, deployment)
    for name, id_ in sorted(deployment.tasks.items()):
        print(f"\nTask {name}")
        if found := (task := registry.of_task(name, id_)).restore():
            _list(task, found)


def _list(registry: Registry, deployment: Deployment) -> None:
    missing = registry.missing_files(deployment)
    rows = [
        (
            version,
            "lost from Redis"
            if model_name(version) in missing
            else describe_role(deployment, version),
            when(model.published_at),
            model.classes,
            f"{model.documents:,}",
            "-" if model.accuracy is None else f"{model.accuracy:.1%}",
            f"{model.size / 1e6:.1f} MB",
            describe_epoch(model),
        )
        for version, model in sorted(deployment.models.items(), key=lambda m: -m[1].published_at)
    ]
    print_table("Model|Role|Published (UTC)|>Classes|>Rows|>Accuracy|>Size|>Epoch", rows)


def activate(
    version: Annotated[str, typer.Argument(help="A published model's version, or its start.")],
    store: TaskStore,
) -> None:
    """Serve a model that is already published."""
    registry = store.open_task()
    print(describe_change(store.task, registry.restore(), registry.activate(version)))


def rollback(store: TaskStore) -> None:
    """Serve the model that was active before this one."""
    registry = store.open_task()
    print(describe_change(store.task, registry.restore(), registry.rollback()))


models = {"list": show, "activate": activate, "rollback": rollback}
