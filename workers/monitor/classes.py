"""What a model can answer."""

from collections.abc import Callable, Iterable
from typing import Self


class Classes(frozenset[str]):
    """A model's labels. In a hierarchy, every node is one."""

    multi_label: bool
    separator: str  # empty without a hierarchy

    def __new__(cls, labels: Iterable[str], multi_label: bool = False, separator: str = "") -> Self:
        classes = super().__new__(cls, labels)
        classes.multi_label, classes.separator = multi_label, separator
        return classes


# Takes a model's version. None if the model isn't registered.
FindClasses = Callable[[str], Classes | None]
