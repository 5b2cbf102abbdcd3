"""Printing for people. Labels, terms and file names are shown as text, never as markup."""

import math
import re
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

import msgspec
lazy from rich import progress as bars
lazy from rich.console import Console
lazy from rich.table import Table
lazy from rich.text import Text

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")


def printable(text: str) -> str:
    """Put text on one line, with control characters such as escape codes spelled out."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in " ".join(text.split()))


def json_line(message: bytes) -> str:
    """Put a message on one line, with control characters spelled as in JSON, which stays JSON."""
    text = message.decode(errors="replace")
    if _CONTROLS.search(text):
        with suppress(msgspec.DecodeError, RecursionError):
            text = msgspec.json.format(text, indent=-1)
    return _CONTROLS.sub(lambda control: f"\\u{ord(control[0]):04x}", text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def percent(share: float) -> str:
    return "–" if math.isnan(share) else f"{share:.1%}"


def console(*, stderr: bool = False) -> Console:
    class PipeConsole(Console):
        def on_broken_pipe(self) -> None:
            raise BrokenPipeError  # Rich would exit with 1, though `| head` is no failure.

    plain = PipeConsole(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not plain.is_terminal:
        plain.width = 1000  # A file or a pipe has no margin to wrap at.
    return plain


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    """A name, and then figures."""
    grid = Table(box=None, pad_edge=False, header_style="bold")
    for index, name in enumerate(header):
        grid.add_column(Text(name), justify="right" if index else "left", overflow="fold")
    for row in rows:
        grid.add_row(*(Text(printable(cell)) for cell in row))
    return grid


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Print each warning as one line on standard error, without a place in our source."""

    def show(message: Warning | str, *_: object, **__: object) -> None:
        print(f"warning: {printable(str(message))}", file=sys.stderr)

    with warnings.catch_warnings():
        warnings.simplefilter("default", UserWarning)
        warnings.showwarning = show
        yield


@contextmanager
def stage_progress() -> Iterator[Callable[[str, int, int], None]]:
    """A bar on a terminal, and a line for each stage in a log."""
    errors = console(stderr=True)
    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeElapsedColumn(),
    )
    stages: dict[str, bars.TaskID] = {}
    with bars.Progress(*columns, console=errors, disable=not errors.is_terminal) as shown:

        def report(stage: str, done: int, total: int) -> None:
            if stage not in stages:
                for earlier in shown.tasks:
                    shown.update(earlier.id, completed=earlier.total)
                stages[stage] = shown.add_task(stage)
                if not errors.is_terminal:
                    print(f"{stage}...", file=sys.stderr)
            shown.update(stages[stage], completed=done, total=total)

        yield report
