"""`textcls train`"""

import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Annotated, Literal

import typer

from textcls.commands.arguments import LabelledPaths, check_output
from textcls.documents import Document
from textcls.errors import ConfigError, InputError, quote_all
from textcls.inputs.formats import read_batches
from textcls.inputs.labelled import read_training
from textcls.inputs.names import CONTENT
from textcls.inputs.options import ReadOptions
from textcls.terminal.printing import percent, printable, stage_progress
lazy from textcls import config as configs
lazy from textcls.model.file import write_model
lazy from textcls.model.fitted import Model
lazy from textcls.training import train as train_model


def train(
    data: LabelledPaths,
    output: Annotated[Path, typer.Option("--output", "-o", help="The model file to write.")],
    options: ReadOptions,
    unlabelled: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE", help="Documents without labels, to learn from too. Repeatable."
        ),
    ] = None,
    vectors: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Word vectors: word2vec, fastText .vec or GloVe."),
    ] = None,
    config: Annotated[
        Path | None, typer.Option(help="A TOML config to train by, in place of the search.")
    ] = None,
    preset: Annotated[
        Literal["fast", "default", "best"],
        typer.Option(help="How far to search for features and models."),
    ] = "default",
    min_precision: Annotated[
        float | None,
        typer.Option(help="Abstain where needed to reach this precision, such as 0.95."),
    ] = None,
    max_unfamiliar: Annotated[
        float | None,
        typer.Option(
            min=0,
            max=0.5,
            help="The share of ordinary text that may be abstained on as unfamiliar; "
            "0 turns the check off. [default: 0.003]",
        ),
    ] = None,
    write_config: Annotated[
        Path | None, typer.Option(help="Also write what was chosen, as a config.")
    ] = None,
) -> None:
    """Train a model. Without --config, features and models are chosen by cross-validation."""
    if min_precision is not None and not 0 < min_precision < 1:
        raise ConfigError(f"--min-precision must be between 0 and 1, not {min_precision:g}")
    check_output(output, *data, *unlabelled or (), vectors, config)
    if write_config is not None:
        check_output(write_config, *data, *unlabelled or (), vectors, output)

    started = time.monotonic()
    given = None if config is None else configs.read_config(config)
    documents, without_labels = read_training(data, options)
    classes = sorted({str(document.label) for document in documents})
    found = f"{len(documents):,} documents in {len(classes):,} classes: {quote_all(classes)}"
    if without_labels:
        found += f", and {len(without_labels):,} without a label"
    print(printable(f"Read {found}"), file=sys.stderr)
    text = chain(without_labels, *(_read_unlabelled(path, options) for path in unlabelled or ()))

    with stage_progress() as progress:
        model = train_model(
            documents,
            unlabelled=text,
            vectors=vectors,
            config=given,
            preset=preset,
            min_precision=min_precision,
            max_unfamiliar=max_unfamiliar,
            progress=progress,
        )
    write_model(model, output)
    _describe(model)
    print(
        f"Wrote {printable(str(output))} (model {model.version}, "
        f"{output.stat().st_size / 1e6:.1f} MB) in {time.monotonic() - started:.0f} s."
    )
    if write_config is not None:
        configs.write_config(model.config, write_config)
        print(f"Wrote {printable(str(write_config))}.")


def _read_unlabelled(path: Path, options: ReadOptions) -> Iterator[Document]:
    """Read the text from the columns that the options name, if the file has them."""
    named = {f"{part}_column": options.column_for(part) for part in CONTENT}
    try:
        batches = read_batches(path, replace(ReadOptions(), **named))  # type: ignore[arg-type]
        first = list(islice(batches, 1))
    except InputError:
        if not (path.is_file() or path.is_dir()):  # a pipe can't be read twice
            raise
        batches, first = read_batches(path), []
    for batch in chain(first, batches):
        yield from batch.documents


def _describe(model: Model) -> None:
    profile, min_precision = model.profile, model.config.min_precision
    for note in profile.notes:
        print(f"  {printable(note)}")
    print(f"Accuracy in cross-validation: {percent(profile.accuracy)}")
    if min_precision:
        print(
            f"Coverage at a precision of {percent(min_precision)}: {percent(profile.coverage)} "
            "of documents get a label."
        )
