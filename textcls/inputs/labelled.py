"""A labelled corpus, with a report of the rows that can't be learned from as they stand."""

import re
import warnings
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter

from textcls.documents import MAX_CLASSES, Document
from textcls.errors import InputError, quote_all
from textcls.files import name_of
from textcls.inputs.formats import Paths, listed, read_batches
from textcls.inputs.names import fold
from textcls.inputs.options import ReadOptions
from textcls.terminal.printing import counted

_LABEL_SEPARATORS = re.compile(r"[,;|/#，；、\n]")
_EXAMPLES = 5

type _Place = tuple[str, str, int | str]  # a file, what its places count, and one of them
type _Placed = tuple[_Place, Document]


class CorpusWarning(UserWarning):
    """Rows of a corpus that were left out, or that contradict each other."""


def read_labelled(paths: Paths, options: ReadOptions | None = None) -> list[Document]:
    """Return the documents that have one label and some text, and warn of all others."""
    return _read(paths, options, uses_unlabelled=False)[0]


def read_training(
    paths: Paths, options: ReadOptions | None = None
) -> tuple[list[Document], list[Document]]:
    """Return the documents with one label, and those with none. Warn of all others."""
    return _read(paths, options, uses_unlabelled=True)


def _read(
    paths: Paths, options: ReadOptions | None, *, uses_unlabelled: bool
) -> tuple[list[Document], list[Document]]:
    names = [*map(name_of, listed(paths))]
    name = names[0] if len(names) == 1 else f"{names[0]} with {counted(len(names) - 1, 'other')}"
    rows, unlabelled, several, empty = _sort_rows(paths, options)

    classes = Counter(str(document.label) for _, document in rows)
    joined = {label for label in classes if _joins_labels(label, classes)}
    several += [row for row in rows if row[1].label in joined]
    rows = [row for row in rows if row[1].label not in joined]
    example = f" such as {quote_all(sorted(joined), 1).removesuffix(', ...')}" if joined else ""
    left_out = [
        f"{counted(len(found), 'row')} {problem} ({_list(sorted(p for p, _ in found), name)})"
        for found, problem in (
            ([] if uses_unlabelled and rows else unlabelled, "without a label"),
            (several, f"with several labels{example}, which is not supported"),
            (empty, "without any text"),
        )
        if found
    ]
    if not rows:
        if not left_out:
            raise InputError(f"{name} has no documents")
        hint = ": name the labels' column with --label-column" if unlabelled else ""
        raise InputError(f"{name} has only {' and '.join(left_out)}{hint}")
    if len(classes) - len(joined) > MAX_CLASSES:
        raise InputError(
            f"{name} has {len(classes):,} different labels; the limit is {MAX_CLASSES:,}. "
            "If they come from the wrong column, name the right one with --label-column"
        )
    reports = [f"left out {each}" for each in left_out] + _conflicts(rows, name) + _twins(classes)
    for report in reports:
        warnings.warn(f"{name}: {report}", CorpusWarning, stacklevel=3)
    return [document for _, document in rows], [document for _, document in unlabelled]


def _sort_rows(paths: Paths, options: ReadOptions | None) -> tuple[list[_Placed], ...]:
    """Return the rows with one label, with none, with several, and without text."""
    kinds: tuple[list[_Placed], ...] = ([], [], [], [])
    labelled, unlabelled, several, empty = kinds
    for batch in read_batches(paths, options, labelled=True):
        for place, document in zip(batch.places, batch.documents, strict=True):
            row = (batch.file, batch.unit, place), document
            if not (document.text.strip() or document.title.strip() or document.blocks):
                empty.append(row)
            elif isinstance(document.label, str):
                labelled.append(row)
            else:
                (several if document.label else unlabelled).append(row)
    return kinds


def _joins_labels(label: str, classes: Counter[str]) -> bool:
    """Whether a cell is such as "a|b", where a and b are labels too."""
    parts = [part.strip(" \r'\"") for part in _LABEL_SEPARATORS.split(label)]
    return len(parts) > 1 and all(part in classes for part in parts)


def _conflicts(rows: list[_Placed], name: str) -> list[str]:
    first: dict[object, _Placed] = {}
    conflicts: dict[object, str] = {}
    for place, document in rows:
        key = (document.text.strip(), document.title.strip(), document.blocks)
        other_place, other = first.setdefault(key, (place, document))
        if other.label != document.label and key not in conflicts:
            labels = quote_all([str(other.label), str(document.label)])
            conflicts[key] = f"{_list([other_place, place], name)}: {labels}"
    if not conflicts:
        return []
    examples = "; ".join([*conflicts.values()][:3] + ["..."] * (len(conflicts) > 3))
    return [f"kept {counted(len(conflicts), 'text')} found under different labels ({examples})"]


def _twins(classes: Counter[str]) -> list[str]:
    """Labels are spelled as given, so "Sport" and "sport", or "1" and "1.0", are two classes."""
    spellings: dict[str, list[str]] = {}
    for label in classes:
        spellings.setdefault(fold(label).removesuffix(".0"), []).append(label)
    twins = [group for group in spellings.values() if len(group) > 1]
    return [f"{quote_all(group)} are separate classes" for group in twins[:_EXAMPLES]]


def _list(places: Sequence[_Place], name: str) -> str:
    """Spell the first places, each with its file unless that is `name`."""
    shown = []
    for (file, unit), group in groupby(places[:_EXAMPLES], itemgetter(0, 1)):
        found = [str(place) for _, _, place in group]
        prefix = "" if file == name else f"{file}, "
        shown.append(f"{prefix}{unit}{'s' * (len(found) > 1)} {', '.join(found)}")
    return ", ".join(shown + ["..."] * (len(places) > _EXAMPLES))
