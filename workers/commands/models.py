"""`textcls models`"""

from typing import Annotated

import typer

from workers.commands.arguments import Store
from workers.commands.tables import print_table, when
from workers.commands.wording import describe_change, describe_epoch, describe_role
from workers.store.deployment import model_name


def show(store: Store) -> None:
    """List the published models, newest first. Accuracy is out of fold, from training."""
    registry = store.open()
    deployment = registry.require_deployment()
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
    store: Store,
) -> None:
    """Serve a model that is already published."""
    registry = store.open()
    print(describe_change(registry.restore(), registry.activate(version)))


def rollback(store: Store) -> None:
    """Serve the model that was active before this one."""
    registry = store.open()
    print(describe_change(registry.restore(), registry.rollback()))


models = {"list": show, "activate": activate, "rollback": rollback}
