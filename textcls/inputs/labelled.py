"""A labelled corpus, with a report of the rows that can't be learned from as they stand."""

import re
import warnings
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from textcls.documents import MAX_CLASSES, Document
from textcls.errors import InputError, quote_all
from textcls.files import name_of
from textcls.inputs.formats import read_batches
from textcls.inputs.options import ReadOptions
from textcls.terminal.printing import counted

_LABEL_SEPARATORS = re.compile(r"[,;|/，；、\n]")
_EXAMPLES = 5

_Placed = tuple[int | str, Document]


class CorpusWarning(UserWarning):
    """Rows of a corpus that were left out, or that contradict each other."""


def read_labelled(path: str | Path, options: ReadOptions | None = None) -> list[Document]:
    """Return the documents that have one label and some text, and warn of all others."""
    name = name_of(path)
    rows: list[_Placed] = []
    several: list[int | str] = []
    unlabelled: list[int | str] = []
    empty: list[int | str] = []
    for batch in read_batches(path, options, labelled=True):
        for place, document in zip(batch.places, batch.documents, strict=True):
            if document.several_labels:
                several.append(place)
            elif document.label is None:
                unlabelled.append(place)
            elif not (document.text.strip() or document.title.strip() or document.blocks):
                empty.append(place)
            else:
                rows.append((place, document))

    classes = Counter(str(document.label) for _, document in rows)
    joined = {label for label in classes if _joins_labels(label, classes)}
    several += [place for place, document in rows if document.label in joined]
    rows = [row for row in rows if row[1].label not in joined]
    example = f" such as {quote_all(sorted(joined), 1).removesuffix(', ...')}" if joined else ""
    left_out = [
        f"{counted(len(places), 'row')} {problem} ({_list(sorted(places))})"
        for places, problem in (
            (unlabelled, "without a label"),
            (several, f"with several labels{example}, which is not supported"),
            (empty, "without any text"),
        )
        if places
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
    for report in [*(f"left out {each}" for each in left_out), *_conflicts(rows), *_twins(classes)]:
        warnings.warn(f"{name}: {report}", CorpusWarning, stacklevel=2)
    return [document for _, document in rows]


def _joins_labels(label: str, classes: Counter[str]) -> bool:
    """Whether a cell holds a list: "a|b" where a and b are labels too, or "['a', 'b']"."""
    parts = [part.strip(" \r'\"") for part in _LABEL_SEPARATORS.split(label.strip("[]"))]
    is_list = label.startswith(("['", '["')) and label.endswith("]")
    return len(parts) > 1 and (is_list or all(part in classes for part in parts))


def _conflicts(rows: list[_Placed]) -> list[str]:
    first: dict[object, _Placed] = {}
    conflicts: dict[object, str] = {}
    for place, document in rows:
        key = (document.text.strip(), document.title.strip(), document.blocks)
        other_place, other = first.setdefault(key, (place, document))
        if other.label != document.label and key not in conflicts:
            labels = quote_all([str(other.label), str(document.label)])
            conflicts[key] = f"{_list([other_place, place])}: {labels}"
    if not conflicts:
        return []
    examples = "; ".join([*conflicts.values()][:3] + ["..."] * (len(conflicts) > 3))
    return [f"kept {counted(len(conflicts), 'text')} found under different labels ({examples})"]


def _twins(classes: Counter[str]) -> list[str]:
    """Labels are spelled as given, so "Sport" and "sport", or "1" and "1.0", are two classes."""
    spellings: dict[str, list[str]] = {}
    for label in classes:
        spellings.setdefault(label.casefold().removesuffix(".0"), []).append(label)
    twins = [group for group in spellings.values() if len(group) > 1]
    return [f"{quote_all(group)} are separate classes" for group in twins[:_EXAMPLES]]


def _list(places: Sequence[int | str]) -> str:
    noun = "line" if isinstance(places[0], int) else "file"
    shown = [*map(str, places[:_EXAMPLES]), *["..."] * (len(places) > _EXAMPLES)]
    return f"{noun}{'s' * (len(places) > 1)} {', '.join(shown)}"
