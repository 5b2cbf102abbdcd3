"""What the demo draws."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from rich.console import Group, RenderableType
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from textcls.documents import label_set
from textcls.evaluation.metrics import Summary
from textcls.terminal.printing import percent, printable
from workers.demo.traffic import Labelled

_BAR = 10
_FRAME_LINES = 16


@dataclass
class ModelView:
    version: str
    rows: int
    colour: str
    summary: Summary | None = None


@dataclass
class Scene:
    models: list[ModelView]  # the first, and the latest that the learner promoted
    classes: Sequence[str]  # commonest first
    console_url: str
    desk_link: str
    serving: str = ""
    epoch: int = 0
    rate: float = 0.0
    labelled: int = 0
    verdicts: int = 0
    note: str = ""
    promotion: str = ""
    recent: list[Labelled] = field(default_factory=list)

    def is_complete(self) -> bool:
        last = self.models[-1]
        return len(self.models) > 1 and self.serving == last.version and last.summary is not None


def draw(scene: Scene, height: int) -> RenderableType:
    room = max(height - _FRAME_LINES, 4)
    classes = min(len(scene.classes), max(room - 4, room // 2))
    return Group(
        Text(" ") + headline(scene),
        Text(f" {scene.note}", "yellow", no_wrap=True, overflow="ellipsis"),
        Text(f" {scene.promotion}", "cyan", no_wrap=True, overflow="ellipsis"),
        _panel(_labels(scene, min(room - classes, 8)), "Labels, a few of each second's"),
        _panel(_quality(scene, classes), "Precision and recall, from the monitor"),
        Text.assemble(" Console: ", (scene.console_url, "underline"), ("   Ctrl-C stops", "dim")),
        Text.assemble(" Answer items yourself: ", (scene.desk_link, "underline")),
    )


def headline(scene: Scene) -> Text:
    return Text.assemble(
        (f"{scene.rate:,.0f}", "bold"),
        " labels/s   ",
        (f"{scene.labelled:,}", "bold"),
        " in all   ",
        (f"{scene.verdicts:,}", "bold"),
        " verdicts   model ",
        (scene.serving, f"bold {_colour(scene, scene.serving)}"),
        f"   IDF epoch {scene.epoch}",
    )


def _panel(content: RenderableType, title: str) -> Panel:
    return Panel(content, title=Text(title, "not dim"), title_align="left", border_style="dim")


def _colour(scene: Scene, version: str) -> str:
    return next((model.colour for model in scene.models if model.version == version), "")


def _labels(scene: Scene, count: int) -> Table:
    table = Table.grid(padding=(0, 1), expand=True)
    table.add_column(width=1)
    table.add_column(no_wrap=True, max_width=24)
    table.add_column(width=4, justify="right")
    table.add_column(no_wrap=True, ratio=1)
    shown = scene.recent[-count:]
    for document, message in shown:
        right = message.label == document.label
        text = (
            Text()
            if right
            else Text(f"({printable(', '.join(label_set(document.label)))}) ", "red")
        )
        text.append(printable(document.excerpt(200)))
        table.add_row(
            Text("✓", "green") if right else Text("✗", "red"),
            Text(printable(message.label or "-"), _colour(scene, message.model)),
            Text(f"{message.confidence:.0%}", "dim"),
            text,
        )
    for _ in range(count - len(shown)):
        table.add_row()
    return table


def _quality(scene: Scene, count: int) -> Table:
    halves = Table.grid(padding=(0, 2), expand=True)
    halves.add_column(no_wrap=True, max_width=18)
    for _ in scene.models:
        halves.add_column(no_wrap=True, ratio=1)
    halves.add_row("", *(Text(f"{m.version}, {m.rows:,} rows", m.colour) for m in scene.models))
    halves.add_row("", *(Text("precision  recall", "dim") for _ in scene.models))
    for label in scene.classes[:count]:
        cells = []
        for model in scene.models:
            own = model.summary and model.summary.classes.get(label)
            cells.append(_pair(model, own.precision, own.recall) if own else _pair(model))
        halves.add_row(Text(printable(label)), *cells)
    totals = [
        _pair(m, m.summary.micro.precision, m.summary.micro.recall) if m.summary else _pair(m)
        for m in scene.models
    ]
    hidden = len(scene.classes) > count
    halves.add_row(Text(f"all {len(scene.classes)}" if hidden else "all"), *totals, style="bold")
    return halves


def _pair(model: ModelView, precision: float = math.nan, recall: float = math.nan) -> Text:
    text = Text(f"{percent(precision):>9}  {percent(recall):>6} ")
    if not math.isnan(recall):
        halves = round(2 * _BAR * recall)
        text.append("━" * (halves // 2) + "╸" * (halves % 2), model.colour)
    return text
