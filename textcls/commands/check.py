"""`textcls check`"""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from textcls.commands.arguments import AsJson, LabelledPaths
from textcls.documents import Document, spell_truth
from textcls.errors import InputError
from textcls.inputs.formats import read_batches
from textcls.inputs.labelled import settle_labels
from textcls.inputs.options import ReadOptions
from textcls.terminal.printing import console, counted, percent, stage_progress, table
lazy from textcls.curation.findings import Findings, Place, Row, check_documents

_EXCERPT, _COPIES_SHOWN = 50, 4

type _List = tuple[Sequence[str], Sequence[Sequence[str]]]  # headings, and rows


def check(
    data: LabelledPaths,
    options: ReadOptions,
    top: Annotated[int, typer.Option(min=1, help="Lines to show of each list.")] = 20,
    as_json: AsJson = False,
) -> None:
    """List probably mislabelled rows, near-duplicates, and classes that may be mistakes.

    Each row is judged by models that never saw it. --json gives every list whole.
    """
    places, documents = _read(data, options)
    with stage_progress() as progress:
        found = check_documents(documents, places, progress)
    if as_json:
        print(msgspec.json.encode(found).decode())
        return
    print(f"Checked {counted(found.rows, 'row')}.")
    for heading, (columns, rows) in _lists(found, len({file for file, _ in places}) > 1).items():
        more = f" (the first {top}; --top or --json gives more)" * (len(rows) > top)
        print(f"\n{heading}: {len(rows) or 'none'}{more}")
        if rows:
            grid = table(columns, rows[:top])
            for column in grid.columns:
                column.justify = "left"
            console().print(grid)


def _read(paths: Sequence[Path], options: ReadOptions) -> tuple[list[Place], list[Document]]:
    places: list[Place] = []
    documents, rows = [], 0
    for batch in read_batches(paths, options, labelled=True):
        rows += len(batch.documents)
        for place, document in zip(batch.places, batch.documents, strict=True):
            if document.label is not None and document.excerpt(1):
                places.append((batch.file, place))
                documents.append(document)
    if not settle_labels(documents, options):
        kept = [index for index, each in enumerate(documents) if isinstance(each.label, str)]
        places, documents = [places[index] for index in kept], [documents[index] for index in kept]
    if not documents:
        raise InputError("no row has both a text and one label; --label-column names the labels")
    if left_out := rows - len(documents):
        print(f"Left out {counted(left_out, 'row')} without a text or one label", file=sys.stderr)
    return places, documents


def _lists(found: Findings, several_files: bool) -> dict[str, _List]:
    def line(row: Row) -> str:
        return f"{row.file}:{row.line}" if several_files else str(row.line)

    return {
        "Probably mislabelled rows": (
            ("Line", "Label", "Likelier", "Confidence", "Text"),
            [
                (
                    line(row),
                    *map(spell_truth, (row.label, row.likelier)),
                    percent(row.confidence),
                    _cut(row.text),
                )
                for row in found.mislabelled
            ],
        ),
        "Groups of near-duplicates": (
            ("Lines", "Labels", "Text"),
            [
                (
                    _some([*map(line, g.rows)]),
                    _some([*map(spell_truth, g.labels)]),
                    _cut(g.rows[0].text),
                )
                for g in found.near_duplicates
            ],
        ),
        "Classes that look like typos": (
            ("Class", "Rows", "Likelier"),
            [(typo.label, f"{typo.rows:,}", typo.likelier) for typo in found.typos],
        ),
        "Pairs of classes that can't be told apart": (
            ("Class", "And", "Ranked rightly (50% is chance)"),
            [(*pair.labels, percent(pair.separation)) for pair in found.confusable],
        ),
        "Classes too small to check": (
            ("Class", "Rows"),
            [(label, str(rows)) for label, rows in found.too_small.items()],
        ),
    }


def _cut(text: str) -> str:
    return text if len(text) <= _EXCERPT else f"{text[:_EXCERPT]}…"


def _some(items: Sequence[object]) -> str:
    rest = len(items) - _COPIES_SHOWN
    return ", ".join(map(str, items[:_COPIES_SHOWN])) + f" and {rest:,} more" * (rest > 0)
