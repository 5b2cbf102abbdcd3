"""What a model can answer."""

from collections.abc import Callable, Iterable
from typing import Self

from textcls.documents import lineage


class Classes(frozenset[str]):
    """A model's labels and, in a hierarchy, all nodes above them.

    >>> tree = Classes(["sport/tennis", "art"], separator="/")
    >>> sorted(tree), sorted(tree.parents)
    (['art', 'sport', 'sport/tennis'], ['sport'])
    """

    multi_label: bool
    separator: str  # empty without a hierarchy
    parents: frozenset[str]

    def __new__(cls, labels: Iterable[str], multi_label: bool = False, separator: str = "") -> Self:
        paths = [lineage(label, separator) for label in labels]
        classes = super().__new__(cls, (node for path in paths for node in path))
        classes.multi_label, classes.separator = multi_label, separator
        classes.parents = frozenset(node for path in paths for node in path[:-1])
        return classes


# Takes a model's version. None if the model isn't registered.
FindClasses = Callable[[str], Classes | None]
