"""The operating commands' tables."""

import time
from collections.abc import Iterable

from textcls.terminal.printing import console, table


def print_table(columns: str, rows: Iterable[Iterable[object]], style: str = "") -> None:
    """`columns` is the headings with | between them; one that starts with > is set flush right."""
    headings = columns.split("|")
    cells = (["" if cell is None else str(cell) for cell in row] for row in rows)
    grid = table([h.lstrip(">") for h in headings], cells)
    for column, heading in zip(grid.columns, headings, strict=True):
        column.justify, column.style = "right" if heading.startswith(">") else "left", style
    console().print(grid)


def when(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.gmtime(seconds))
