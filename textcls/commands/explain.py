"""`textcls explain`"""

import os
import re
import sys
from collections.abc import Iterator
from itertools import count, zip_longest
from typing import Annotated

import msgspec
import typer
lazy from rich.table import Table
lazy from rich.text import Text

from textcls.commands.arguments import AsJson, ModelPath
from textcls.documents import Document
from textcls.errors import InputError
from textcls.inputs.formats import read_batches
from textcls.inputs.options import ReadOptions
from textcls.terminal.printing import console, percent, printable
lazy from textcls.explain.explanations import Explanation
lazy from textcls.explain.explanations import explain as explain_documents
lazy from textcls.model.file import read_model

_NO_LABEL = frozendict(
    empty="it is empty",
    no_known_terms="no term is known",
    unfamiliar="it is unlike the training text",
    forbidden="the rules forbid every label",
)
_BAR = 16
_EXCERPT = 80
_FILE_NAME = re.compile(r"\S+\.(txt|jsonl?|[ct]sv|xlsx|parquet|gz|zst)", re.IGNORECASE)


def explain(
    model_path: ModelPath,
    options: ReadOptions,
    texts: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[TEXT|FILE]...",
            help="A text, or files of documents. Standard input if left out.",
        ),
    ] = None,
    top: Annotated[int, typer.Option(min=1, help="Words to show on each side.")] = 10,
    as_json: AsJson = False,
) -> None:
    """Show the words for and against a document's label, and its keywords."""
    model = read_model(model_path)
    rows = count(1)
    for documents in _batches(texts or ["-"], options):
        explanations = explain_documents(model, documents, top=top)
        for document, explanation in zip(documents, explanations, strict=True):
            row = next(rows)
            if as_json:
                id_ = row if document.id is None else document.id
                figures = {"id": id_, **msgspec.to_builtins(explanation)}
                sys.stdout.buffer.write(msgspec.json.encode(figures) + b"\n")
            else:
                _print(document, explanation)
        sys.stdout.flush()


def _batches(arguments: list[str], options: ReadOptions) -> Iterator[list[Document]]:
    text = arguments[0]
    # A bare word is a text even beside a folder of that name, such as a class's.
    is_folder = "/" in text and text != "/" and os.path.isdir(text)
    if text == "-" or is_folder or os.path.isfile(text) or _FILE_NAME.fullmatch(text):
        yield from (batch.documents for batch in read_batches(arguments, options))
    elif len(arguments) > 1:
        raise InputError(f"there is no file {text}: put quotes around a text with spaces")
    else:
        yield [Document(text)]


def _print(document: Document, explanation: Explanation) -> None:
    out, reason = console(), explanation.reason
    out.print(printable(document.excerpt(_EXCERPT)), style="dim")
    if reason in _NO_LABEL:
        out.print(f"No label: {_NO_LABEL[reason]}.\n")
        return
    rest = [each for each in explanation.top_labels if each[0] != explanation.label]
    others = [f"{printable(label)} {percent(p)}" for label, p in rest[:2]]
    out.print(
        Text.assemble(
            (f"{printable(explanation.label)} {percent(explanation.confidence)}", "bold"),
            f"  then {', '.join(others)}",
            "  (too unsure: the worker would abstain)" if reason else "",
            "  (no label applies)" if explanation.labels == {} else "",
            f'  (by the rule "{printable(explanation.rule)}")' if explanation.rule else "",
        )
    )
    sides = (explanation.supporting, explanation.opposing)
    largest = max((abs(weight) for side in sides for _, weight in side), default=0) or 1

    def cells(item: tuple[str, float] | None, colour: str) -> list[Text]:
        if item is None:
            return [Text()] * 3
        bar = "█" * max(1, round(_BAR * abs(item[1]) / largest))
        return [Text(printable(item[0])), Text(f"{item[1]:+.2f}"), Text(bar, colour)]

    grid = Table("for", "", "", "against", "", "", box=None, pad_edge=False)
    for supporting, opposing in zip_longest(*sides):
        grid.add_row(*cells(supporting, "green"), *cells(opposing, "red"))
    out.print(grid)
    for label, words in (explanation.labels or {}).items():
        if label != explanation.label:
            out.print(printable(f"Also {label}: {', '.join(word for word, _ in words)}"))
    out.print(f"Keywords: {', '.join(printable(word) for word, _ in explanation.keywords)}\n")
