"""Labels as databases, data frames and annotation tools write them into a file."""

import re
import warnings
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from textcls.documents import Document, Truth, to_truth
from textcls.inputs.records import embedded

# Databases and pandas write these for an empty cell, though each could be a class's name.
_NULL_WORDS = frozenset(("NULL", "null", "nan", "NaN"))
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u202a\u202c\u2060\ufeff"))
# As Python, NumPy, Spark and PostgreSQL print a list. Group 1 or 2 is its inside.
_LIST = re.compile(r"""\[([^][]*|\s*['"].*['"]\s*)\]|\{([^{}:]*)\}""", re.DOTALL)
_ITEM = re.compile(r"""'([^']*)'|"([^"]*)"|([^,\s][^,]*)""")


def tidy_labels(documents: Sequence[Document]) -> None:
    """Replace each label that spells a null or a list by what it means."""
    spelled = {label for document in documents if isinstance(label := document.label, str)}
    meant: dict[object, Truth | None] = {
        label: found for label in spelled if (found := _meant(label)) != label
    }
    for word in spelled & _NULL_WORDS:
        warnings.warn(f'"{word}" is read as no label: if it is a class, rename it', stacklevel=1)
    for document in documents if meant else ():
        document.label = meant.get(document.label, document.label)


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
def _meant(cell: str) -> Truth | None:
    cell = cell.translate(_INVISIBLE).strip()
    if cell in _NULL_WORDS or cell == r"\N":
        return None
    if match := _LIST.fullmatch(cell):
        if isinstance(items := embedded(cell), list):  # JSON, which may have escapes
            return to_truth([item if item is None else str(item) for item in items])
        return to_truth([*map("".join, _ITEM.findall(match[1] or match[2] or ""))])
    labels = labels_in_object(value) if isinstance(value := embedded(cell), dict) else None
    return to_truth(cell if labels is None else labels)
