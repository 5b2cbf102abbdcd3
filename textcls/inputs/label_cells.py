"""Labels as databases, data frames and annotation tools write them into a file."""

import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from textcls.documents import Document
from textcls.inputs.records import embedded

# Databases and pandas write these for an empty cell, though each could be a class's name.
_NULL_WORDS = frozenset(("NULL", "null", "nan", "NaN"))
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u202a\u202c\u2060\ufeff"))
# As Python, NumPy, Spark and PostgreSQL print a list. Group 1 or 2 is its inside.
_LIST = re.compile(r"""\[([^][]*|\s*['"].*['"]\s*)\]|\{([^{}:]*)\}""", re.DOTALL)
_ITEM = re.compile(r"""'([^']*)'|"([^"]*)"|([^,\s][^,]*)""")


def tidy_labels(documents: Sequence[Document]) -> None:
    """Replace each label that spells a null or a list by what it means."""
    spelled = {document.label for document in documents}
    meant = {label: found for label in spelled if label and (found := _meant(label)) != (label,)}
    for word in meant.keys() & _NULL_WORDS:
        warnings.warn(f'"{word}" is read as no label: if it is a class, rename it', stacklevel=1)
    for document in documents if meant else ():
        if document.label in meant:
            give_labels(document, meant[document.label])


def give_labels(document: Document, labels: Iterable[str]) -> None:
    distinct = {label.strip() for label in labels} - {""}
    document.several_labels = len(distinct) > 1
    document.label = distinct.pop() if len(distinct) == 1 else None


def labels_in_object(value: Mapping[str, Any]) -> list[str] | None:
    """Read Label Studio's choices, or spaCy's score for each class. None if it is neither.

    >>> labels_in_object({"choices": ["a"]}), labels_in_object({"a": 0, "b": 1.0})
    (['a'], ['b'])
    """
    if isinstance(choices := value.get("choices"), list):
        return list(map(str, choices))
    if value and all(score in (0, 1, None) for score in value.values()):
        return [name for name, score in value.items() if score]
    return None


@lru_cache(4096)
def _meant(cell: str) -> tuple[str, ...]:
    cell = cell.translate(_INVISIBLE).strip()
    if cell in _NULL_WORDS or cell == r"\N":
        return ()
    if match := _LIST.fullmatch(cell):
        if isinstance(items := embedded(cell), list):  # JSON, which may have escapes
            return tuple(str(item) for item in items if item is not None)
        return tuple(map("".join, _ITEM.findall(match[1] or match[2] or "")))
    labels = labels_in_object(value) if isinstance(value := embedded(cell), dict) else None
    return (cell,) if labels is None else tuple(labels)
