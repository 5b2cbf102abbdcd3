"""Rows with several labels: how a cell joins them, and whether a corpus is multi-label."""

from collections import Counter
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from textcls.documents import Document, Truth, label_set, lineage, truth_of

LEAST_SEVERAL = 0.02
_SEPARATORS = "|#;；,，、\n/"


def is_multi_label(documents: Sequence[Document]) -> bool:
    several = sum(len(label_set(document.label)) > 1 for document in documents)
    return several > 0 and several >= LEAST_SEVERAL * len(documents)


def with_deepest_labels(documents: Sequence[Document], separator: str | None) -> Sequence[Document]:
    """Drop each label that another of the same document descends from."""
    if not separator:
        return documents

    def deepest(labels: tuple[str, ...]) -> Truth:
        above = {node for label in labels for node in lineage(label, separator)[:-1]}
        return truth_of(set(labels) - above)

    return [
        replace(each, label=deepest(each.label)) if isinstance(each.label, tuple) else each
        for each in documents
    ]


def split_cell(cell: str, separator: str) -> Truth:
    return truth_of(filter(None, (part.strip(" \t\r'\"") for part in cell.split(separator))))


def known_labels(truth: Truth, known: Collection[str]) -> tuple[str, ...]:
    """List a lone document's labels, parting a cell that joins `known` ones.

    >>> known_labels("a|b", {"a", "b"}), known_labels("a|c", {"a", "b"})
    (('a', 'b'), ('a|c',))
    """
    if isinstance(truth, str) and truth not in known:
        for parts in (label_set(split_cell(truth, mark)) for mark in _SEPARATORS):
            if parts and all(part in known for part in parts):
                return parts
    return label_set(truth)


def joined_cells(
    cells: Counter[str], known: Collection[str], hierarchy: str | None, *, expected: bool
) -> dict[str, Truth]:
    """Find the cells that join several labels, given how many rows have each.

    A mark joins labels if those that it parts mostly turn up in other cells too. "Arts, Culture"
    is one name, then. The steps of a path also recur, so unless several labels are `expected`,
    some cell's parts must each stand alone somewhere.

    >>> joined_cells(Counter(["a", "b", "a|b", "b|c", "c|a", "x, y"]), (), None, expected=False)
    {'a|b': ('a', 'b'), 'b|c': ('b', 'c'), 'c|a': ('a', 'c')}
    """
    found: dict[str, Truth] = {}
    alone = {*cells, *known}
    for mark in (mark for mark in _SEPARATORS if mark not in (hierarchy or "")):
        parted = {cell: split_cell(cell, mark) for cell in cells if cell not in known}
        parted = {c: parts for c, parts in parted.items() if len(label_set(parts)) > 1}
        uses = Counter(part for parts in parted.values() for part in parts)
        plain = [cell for cell, parts in parted.items() if alone.issuperset(parts)]
        recurring = [c for c, ps in parted.items() if all(p in alone or uses[p] > 1 for p in ps)]
        mostly = 2 * sum(map(cells.__getitem__, recurring)) >= sum(map(cells.__getitem__, parted))
        is_joint = (mostly and plain) or (expected and (mark in "|#" or (mostly and mark != "/")))
        found = {cell: parted[cell] for cell in (parted if is_joint else plain)} | found
    return found
