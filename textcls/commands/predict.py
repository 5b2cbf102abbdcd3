"""`textcls predict`"""

import gc
import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Annotated

import typer
lazy from rich import progress as bars

from textcls.commands.arguments import ModelPath, check_output
from textcls.errors import ConfigError, InputError
from textcls.files import replacing
from textcls.inputs.formats import listed, read_batches
from textcls.inputs.messages import split_names
from textcls.inputs.options import ReadOptions
from textcls.inputs.rows import BadRow, Batch
from textcls.labels.building import LabelSettings, label_messages
from textcls.labels.columns import LabelColumns
from textcls.labels.files import JsonLinesLabels, writer_for
from textcls.labels.message import LabelMessage
from textcls.terminal.printing import console, counted, printable
lazy from textcls.model.file import read_model


def predict(
    model_path: ModelPath,
    options: ReadOptions,
    settings: LabelSettings,
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            help="Documents in any format that `train` reads, or a text a line. "
            "Standard input if left out."
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Write a .parquet, .csv or .jsonl file."),
    ] = None,
    bad_rows: Annotated[
        Path | None, typer.Option(help="Set rows that can't be read aside in this file, and go on.")
    ] = None,
) -> None:
    """Give a label message for each row, in order: printed as JSON Lines, or in a file.

    A row without an id gets its number, counted from 1.
    """
    paths = [Path(path) for path in listed(files)]
    for path, other in ((output, bad_rows), (bad_rows, output)):
        if path is not None:
            check_output(path, model_path, other, *paths)
            if any(path.resolve().is_relative_to(each.resolve()) for each in paths):
                raise ConfigError(f"won't write {path}: it would be read as part of the input")
    make_writer = JsonLinesLabels if output is None else writer_for(output)
    # Rows form no cycles, and by default each batch of them would set off a collection.
    gc.set_threshold(100_000)
    model = read_model(model_path)

    def label(batch: Batch) -> tuple[Batch, list[LabelMessage]]:
        if not batch.documents:
            return batch, []
        predictions = model.classify(batch.documents, keep_terms=settings.needs_terms)
        return batch, label_messages(model, batch.documents, predictions, settings)

    batches = _numbered(read_batches(files, options, skips_bad_rows=bad_rows is not None))
    # Reading ahead would hold back the answer that a pipe's writer is waiting for.
    may_wait = output is None and not all(path.is_file() or path.is_dir() for path in paths)
    labelled = set_aside = 0
    with ExitStack() as stack:
        file = sys.stdout.buffer if output is None else stack.enter_context(replacing(output))
        columns = LabelColumns(model, settings, split_names(options.copy_columns))
        writer = make_writer(file, columns)
        stack.callback(writer.finish)
        aside = stack.enter_context(bad_rows.open("wb")) if bad_rows else None
        show = stack.enter_context(_progress(is_wanted=output is not None))
        for batch, messages in map(label, batches) if may_wait else _on_all_cores(label, batches):
            writer.write(messages)
            labelled += len(messages)
            if aside and batch.bad_row:
                _set_aside(batch.bad_row, aside)
                set_aside += 1
            show(batch.progress, labelled)
        if set_aside and not labelled:
            raise InputError(f"no row could be read: {bad_rows} has the cause for each")
    if output:
        print(printable(f"Wrote {counted(labelled, 'row')} to {output}."), file=sys.stderr)
    if bad_rows:
        print(
            printable(f"Set {counted(set_aside, 'bad row')} aside in {bad_rows}."), file=sys.stderr
        )


def _numbered(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Give each document without an id the number of its row. Bad rows count too."""
    rows = 0
    for batch in batches:
        for row, document in enumerate(batch.documents, rows + 1):
            if document.id is None:
                document.id = row
        rows += len(batch.documents) + (batch.bad_row is not None)
        yield batch


def _on_all_cores[T](label: Callable[[Batch], T], batches: Iterator[Batch]) -> Iterator[T]:
    """Yield the results in order. Those before a fault in the input come before its error."""
    faults: list[InputError] = []

    def until_a_fault() -> Iterator[Batch]:
        try:
            yield from batches
        except InputError as error:
            faults.append(error)

    cores = os.process_cpu_count() or 1
    with ThreadPoolExecutor(cores) as pool:  # Scoring releases the GIL.
        if cores == 1:
            yield from map(label, batches)
        else:
            yield from pool.map(label, until_a_fault(), buffersize=cores + 1)
    if faults:
        raise faults[0]


def _set_aside(row: BadRow, file: IO[bytes]) -> None:
    entry = json.dumps(
        {"error": str(row.problem), "row": row.content}, ensure_ascii=False, default=str
    )
    # A byte that could not be decoded stays as an escape, from \udc80 to \udcff.
    file.write(f"{entry}\n".encode(errors="backslashreplace"))


@contextmanager
def _progress(*, is_wanted: bool) -> Iterator[Callable[[float, int], None]]:
    if not (is_wanted and sys.stderr.isatty()):
        yield lambda share, rows: None
        return
    columns = (
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TextColumn("{task.fields[rows]:,} rows"),
        bars.TimeRemainingColumn(),
    )
    with bars.Progress(*columns, console=console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=None, rows=0)
        # A pipe's length is unknown, so its bar only pulses.
        yield lambda share, rows: bar.update(
            task, total=1 if share else None, completed=share, rows=rows
        )
