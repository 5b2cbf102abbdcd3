"""Arguments that several commands take."""

import os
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
