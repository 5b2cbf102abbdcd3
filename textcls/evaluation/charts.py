"""The geometry of the report's charts."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size

from textcls.evaluation.metrics import Confusion, Summary
from textcls.terminal.printing import printable

_NAME_CELLS = 26  # a Han character takes two


@dataclass(frozen=True)
class Axis:
    """From `low` to 1."""

    low: float
    ticks: list[float]

    @classmethod
    def reaching(cls, value: float) -> Axis:
        step = next(step for step in (0.01, 0.02, 0.05, 0.1, 0.2) if 5 * step >= 1 - value)
        steps = max(1, math.ceil(round((1 - value) / step, 6)))
        return cls(1 - steps * step, [1 - index * step for index in range(steps + 1)])

    def place(self, value: float) -> float:
        return (value - self.low) / (1 - self.low)


class Cell(NamedTuple):
    row: int
    column: int
    documents: float
    share: float  # of the row's documents

    @property
    def ink(self) -> float:
        # Mistakes shade faster, so that a confusion of a few percent stands out.
        gain = 1 if self.row == self.column else 2
        return min(1, 0.03 + (gain * self.share) ** 0.6)


@dataclass(frozen=True)
class Grid:
    labels: list[str]
    names: list[str]  # short enough for the margin
    cells: list[Cell]  # only those with documents
    size: int  # of a cell, in pixels
    font: int
    margin: int


def confusion_grid(confusion: Confusion, summary: Summary) -> Grid:
    labels = list(summary.classes)
    places = {label: index for index, label in enumerate(labels)}
    names = [_shorten(printable(label)) for label in labels]
    # A small matrix leaves room for the table beside it; a large one takes the page's width.
    size = (
        min(64, 500 // len(labels)) if len(labels) <= 16 else max(8, min(36, 1000 // len(labels)))
    )
    font = min(13, size - 1)
    cells = [
        Cell(places[truth], places[given], count, count / summary.classes[truth].support)
        for (truth, given), count in confusion.items()
        if given is not None
    ]
    return Grid(
        labels, names, cells, size, font, 12 + round(0.56 * font * max(map(cell_len, names)))
    )


def thin[T](points: list[T], limit: int = 200) -> list[T]:
    """Keep evenly spaced points, counted back from the last."""
    return points[:: -math.ceil(len(points) / limit)][::-1]


def _shorten(name: str) -> str:
    return name if cell_len(name) <= _NAME_CELLS else f"{set_cell_size(name, _NAME_CELLS - 1)}…"
