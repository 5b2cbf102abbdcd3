"""`textcls predict`"""

import gc
import sys
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from textcls.commands.arguments import ModelPath
from textcls.inputs.formats import read_batches
from textcls.inputs.options import ReadOptions
from textcls.labels.building import LabelSettings, label_messages
lazy from textcls.model.file import read_model


def predict(
    model_path: ModelPath,
    options: ReadOptions,
    settings: LabelSettings,
    file: Annotated[
        Path | None,
        typer.Argument(
            help="Documents in any format that `train` reads, or a text a line. "
            "Standard input if left out."
        ),
    ] = None,
) -> None:
    """Print a label message for each row, as JSON Lines, in order.

    A row without an id gets its number, counted from 1.
    """
    # Rows form no cycles, and by default each batch of them would set off a collection.
    gc.set_threshold(100_000)

    model = read_model(model_path)
    encoder, output = msgspec.json.Encoder(), sys.stdout.buffer
    rows = 0
    for batch in read_batches(file, options):
        documents = batch.documents
        for row, document in enumerate(documents, rows + 1):
            if document.id is None:
                document.id = row
        rows += len(documents)
        predictions = model.classify(documents, keep_terms=settings.needs_terms)
        output.write(encoder.encode_lines(label_messages(model, documents, predictions, settings)))
        output.flush()
