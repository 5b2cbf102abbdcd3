"""`textcls publish`"""

from typing import Annotated

import typer

from textcls.commands.arguments import ModelPath
from textcls.errors import ConfigError
from textcls.model.file import read_model
from workers.commands.arguments import TaskStore
from workers.commands.wording import describe_change
from workers.store.deployment import Mode
from workers.store.tasks import publish_task, task_registries

SHADOW_PERCENT = 20.0


def publish(
    model_path: ModelPath,
    store: TaskStore,
    shadow: Annotated[
        bool, typer.Option("--shadow", help="Score beside the active model; change no label.")
    ] = False,
    shadow_percent: Annotated[
        float | None,
        typer.Option(help=f"A shadow's share of documents. [default: {SHADOW_PERCENT:g}]"),
    ] = None,
    canary: Annotated[
        float | None, typer.Option(metavar="N", help="Serve it to N% of documents, chosen by id.")
    ] = None,
    if_none: Annotated[
        bool, typer.Option("--if-none", help="Do nothing if a model is already published.")
    ] = False,
) -> None:
    """Store a model in Redis and make it active, or try it first as a shadow or a canary."""
    mode: Mode | None = None
    percent = SHADOW_PERCENT if shadow_percent is None else shadow_percent
    if shadow or shadow_percent is not None:
        mode = "shadow"
    if canary is not None:
        if mode:
            raise ConfigError("a model is a shadow or a canary, not both")
        mode, percent = "canary", canary
    model = read_model(model_path)
    main = store.open()
    registry = task_registries(main, main.restore()).get(store.task)
    before = registry.restore() if registry else None
    if if_none and before:
        print(f"Model {before.active} stays active.")
        return
    if registry:
        after = registry.publish(model, mode, percent)
    else:
        after = publish_task(main, store.task, model, mode, percent)
    print(describe_change(store.task, before, after))
