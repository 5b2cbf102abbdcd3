"""The training file that `export` and `examples export` write."""

import gzip
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from textcls.commands.arguments import check_output
from textcls.documents import Id, Truth
from textcls.errors import ConfigError
from textcls.model.file import write_atomically

JsonLinesOutput = Annotated[
    Path, typer.Option("--output", "-o", help="The file to write: .jsonl or .jsonl.gz.")
]


class Row(msgspec.Struct, omit_defaults=True, gc=False):
    id: Id | None
    label: Truth
    text: str
    title: str = ""
    html: str = ""


def check_name(output: Path) -> None:
    if not output.name.endswith((".jsonl", ".jsonl.gz")):
        raise ConfigError(f"{output} will hold JSON Lines: end its name in .jsonl or .jsonl.gz")
    check_output(output)


def write_rows(output: Path, rows: Iterable[Row]) -> None:
    data = msgspec.json.Encoder().encode_lines(rows)
    write_atomically(output, gzip.compress(data, 6) if output.suffix == ".gz" else data)
