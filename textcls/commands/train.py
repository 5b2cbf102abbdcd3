"""`textcls train`"""

import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Annotated, Literal

import typer

from textcls.commands.arguments import (
    LabelledPaths,
    MaxUnfamiliar,
    MinPrecision,
    MinRecall,
    check_output,
    to_targets,
)
from textcls.documents import Document, label_set
from textcls.errors import ConfigError, InputError, quote_all
from textcls.inputs.formats import read_batches
from textcls.inputs.labelled import Labelling, read_corpus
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
    multi_label: Annotated[
        bool | None,
        typer.Option(
            "--multi-label/--single-label",
            help="Whether a document may have several labels. "
            "[default: if at least 2% of the rows do]",
            show_default=False,
        ),
    ] = None,
    hierarchy: Annotated[
        str | None, typer.Option(metavar="SEP", help="Read labels as paths, such as a/b for /.")
    ] = None,
    min_precision: MinPrecision = None,
    min_recall: MinRecall = None,
    max_unfamiliar: MaxUnfamiliar = None,
    write_config: Annotated[
        Path | None, typer.Option(help="Also write what was chosen, as a config.")
    ] = None,
) -> None:
    """Train a model. Without --config, features and models are chosen by cross-validation."""
    precision = to_targets("--min-precision", min_precision)
    recall = to_targets("--min-recall", min_recall)
    check_output(output, *data, *unlabelled or (), vectors, config)
    if write_config is not None:
        check_output(write_config, *data, *unlabelled or (), vectors, output)

    started = time.monotonic()
    given = None if config is None else configs.read_config(config)
    separator = hierarchy or (given.hierarchy if given else None)
    documents, without_labels, has_several = read_corpus(
        data, options, Labelling(multi_label, separator), uses_unlabelled=True
    )
    classes = sorted({label for document in documents for label in label_set(document.label)})
    if hierarchy and not any(hierarchy in label for label in classes):
        raise ConfigError(f"no label holds the --hierarchy {hierarchy!r}: {quote_all(classes, 5)}")
    found = f"{len(documents):,} documents in {len(classes):,} classes: {quote_all(classes)}"
    if without_labels:
        found += f", and {len(without_labels):,} without a label"
    print(printable(f"Read {found}"), file=sys.stderr)
    if has_several:
        share = sum(len(label_set(each.label)) > 1 for each in documents) / len(documents)
        print(f"Multi-label: {percent(share)} of the rows have several labels", file=sys.stderr)
    else:
        print("Single-label: each document gets one class", file=sys.stderr)
    text = chain(without_labels, *(_read_unlabelled(path, options) for path in unlabelled or ()))

    with stage_progress() as progress:
        model = train_model(
            documents,
            unlabelled=text,
            vectors=vectors,
            config=given,
            preset=preset,
            multi_label=has_several,
            hierarchy=hierarchy,
            min_precision=precision,
            min_recall=recall,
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
    profile, config = model.profile, model.config
    for note in profile.notes:
        print(f"  {printable(note)}")
    if profile.f1 is not None:
        print(f"Micro-F1 in cross-validation: {percent(profile.f1)}")
        return
    print(f"Accuracy in cross-validation: {percent(profile.accuracy)}")
    if config.min_precision or config.class_precision:
        at = f"a precision of {percent(config.min_precision)}"
        print(
            f"Coverage at {'these targets' if config.class_precision else at}: "
            f"{percent(profile.coverage)} of documents get a label."
        )
