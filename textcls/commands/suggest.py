"""`textcls suggest`"""

import gc
import sys
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from textcls.commands.arguments import ModelPath, check_output
from textcls.curation import sheets
from textcls.documents import Document
from textcls.errors import ConfigError
from textcls.inputs.formats import read_batches
from textcls.inputs.options import ReadOptions
from textcls.terminal.printing import counted, printable
lazy from textcls.curation.suggestions import suggest_documents
lazy from textcls.model.file import read_model, write_atomically

_SHEETS = (".xlsx", ".csv")


def suggest(
    model_path: ModelPath,
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="Documents as for `predict`, or - for stdin."),
    ],
    options: ReadOptions,
    count: Annotated[int, typer.Option(min=1, max=100_000, help="How many rows to choose.")] = 200,
    labelled: Annotated[
        list[Path] | None,
        typer.Option(help="A training file or filled sheet whose texts to leave out. Repeatable."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write a new .xlsx, .csv or .jsonl file.")
    ] = None,
) -> None:
    """Choose the rows most worth labelling, best first, and print them as JSON Lines.

    Rows that have a label are left out. A row without an id gets its number, counted from 1.
    """
    kind = output.suffix.lower() if output else ".jsonl"
    if kind not in (*_SHEETS, ".jsonl"):
        raise ConfigError(f"end the name of {output} in .xlsx, .csv or .jsonl")
    if output:
        check_output(output)
        if output.exists():
            raise ConfigError(f"{output} exists, and may hold someone's labels: give a new name")
    # Rows form no cycles, and by default each batch of them would set off a collection.
    gc.set_threshold(100_000)

    model, left_out = read_model(model_path), Counter[str]()
    batches = read_batches(labelled, labelled=True) if labelled else ()
    done = (each for batch in batches for each in batch.documents if each.label is not None)
    rows = _rows(files, options, kind in _SHEETS, left_out)
    try:
        chosen = suggest_documents(model, rows, count, labelled=done, left_out=left_out)
    finally:
        for why, number in (+left_out).items():
            print(f"Left out {counted(number, 'row')}: {why}", file=sys.stderr)
    if len(chosen) < count:
        print(f"Found only {counted(len(chosen), 'distinct row')} to label", file=sys.stderr)

    if kind == ".xlsx":
        data = sheets.as_workbook(chosen, model.labels)
    else:
        data = sheets.as_csv(chosen) if kind == ".csv" else sheets.as_json_lines(chosen)
    if output:
        write_atomically(output, data)
        print(f"Wrote {counted(len(chosen), 'row')} to {printable(str(output))}.")
    else:
        sys.stdout.buffer.write(data)


def _rows(
    files: list[Path], options: ReadOptions, for_sheet: bool, left_out: Counter[str]
) -> Iterator[Document]:
    documents = chain.from_iterable(batch.documents for batch in read_batches(files, options))
    for number, document in enumerate(documents, 1):
        if document.id is None:
            document.id = number
        if for_sheet and not (document.label or sheets.fits_a_sheet(document)):
            left_out["too long for a sheet's cell, though not for JSON Lines"] += 1
        else:
            yield document
