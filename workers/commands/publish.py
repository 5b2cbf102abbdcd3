"""textcls publish"""

from pathlib import Path
from typing import Annotated

import typer

from textcls.errors import ConfigError
from textcls.modelfile import read_model
from workers.settings import Names
from workers.store.deployment import Deployment, Mode
from workers.store.registry import RegistrySettings, open_registry

SHADOW_PERCENT = 20.0


def publish(
    model: Annotated[Path, typer.Argument(help="A file that `textcls train` wrote.")],
    names: Names,
    settings: RegistrySettings,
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
    checked = read_model(model)
    registry = open_registry(settings, names.namespace)
    before = registry.restore() if if_none else registry.deployment()
    if if_none and before:
        print(f"Model {before.active} stays active.")
    else:
        print(describe_change(before, registry.publish(checked, mode, percent)))


def describe_change(before: Deployment | None, after: Deployment) -> str:
    if before is None:
        return f"Model {after.active} is active."
    if before.active != after.active:
        text = (
            f"Model {after.active} is active. `textcls models rollback` returns to {before.active}."
        )
    elif after.candidate:
        text = (
            f"Model {after.candidate} is a {after.mode} on {after.percent:g}% of documents, and "
            f"{after.active} stays active. `textcls rollout` compares them."
        )
    else:
        text = f"Model {after.active} is already active."
    if before.candidate not in (None, after.candidate, after.active):
        text += f" The rollout of {before.candidate} has ended."
    return text
