"""Arguments that several commands take."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from textcls.errors import ConfigError

ModelPath = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file.")]
LabelledPaths = Annotated[
    list[Path],
    typer.Argument(
        metavar="DATA...",
        help="Labelled documents: JSON Lines, JSON, CSV, TSV, xlsx, Parquet, fastText lines, "
        "a folder of parts or of classes, or - for standard input.",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
MinPrecision = Annotated[
    list[str] | None,
    typer.Option(
        metavar="[CLASS=]SHARE",
        help="Abstain where needed to reach this precision, such as 0.95. Repeatable.",
    ),
]
MinRecall = Annotated[
    list[str] | None,
    typer.Option(
        metavar="[CLASS=]SHARE",
        help="Give a label on weaker evidence, to reach this recall. Repeatable.",
    ),
]
MaxUnfamiliar = Annotated[
    float | None,
    typer.Option(
        min=0,
        max=0.5,
        help="The share of ordinary text that may be abstained on as unfamiliar; "
        "0 turns the check off. Training's default is 0.003.",
    ),
]


def check_output(path: Path, *others: Path | None) -> None:
    """Refuse, before any long work, a file that can't be written or that the command also uses."""
    if path.is_dir():
        raise ConfigError(f"can't write {path}: it is a folder")
    if not path.parent.is_dir():
        raise ConfigError(f"can't write {path}: there is no folder {path.parent}")
    if not os.access(path.parent, os.W_OK):
        raise ConfigError(f"can't write {path}: no permission to write in {path.parent}")
    if any(other is not None and other.resolve() == path.resolve() for other in others):
        raise ConfigError(f"won't write {path}: this command also uses it for something else")


def to_targets(option: str, values: Sequence[str] | None) -> dict[str, float] | None:
    """Read "0.95", "95%" and "CLASS=0.99", where "*" stands for the classes that are not named.

    >>> to_targets("--min-recall", ["0.9", "a=b=99%"])
    {'*': 0.9, 'a=b': 0.99}
    """
    targets = {}
    for value in values or ():
        name, _, number = value.replace("＝", "=").strip().rpartition("=")
        try:
            share = float(number.removesuffix("%")) / (100 if number.endswith("%") else 1)
        except ValueError:
            raise ConfigError(f"{option} takes 0.95 or CLASS=0.95, not {value!r}") from None
        if not 0 <= share < 1:
            raise ConfigError(f"{option} must be between 0 and 1, not {share:g}")
        targets[name.strip() or "*"] = share
    return targets or None
