"""Printing for people. Labels, terms and file names are shown as text, never as markup."""

import math
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table


def printable(text: str) -> str:
    """Put text on one line, with control characters such as escape codes spelled out."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in " ".join(text.split()))


def percent(share: float) -> str:
    return "–" if math.isnan(share) else f"{share:.1%}"


def console(*, stderr: bool = False) -> "Console":
    from rich.console import Console  # on first use, which keeps --help quick

    plain = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not plain.is_terminal:
        plain.width = 1000  # A file or a pipe has no margin to wrap at.
    return plain


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> "Table":
    """A name, and then figures."""
    from rich.table import Table
    from rich.text import Text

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
