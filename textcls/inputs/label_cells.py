"""Labels as databases, data frames and annotation tools write them into a file."""

import re
import warnings
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from textcls.documents import Document, Truth, is_missing, to_label, to_truth, truth_of
from textcls.errors import InputError, quote_all
from textcls.inputs.label_sets import split_cell
from textcls.inputs.records import embedded, pick

# Databases and pandas write these for an empty cell, though each could be a class's name.
_NULL_WORDS = frozenset(("NULL", "null", "nan", "NaN"))
_FLAGS = frozendict(
    {"0": False, "0.0": False, "false": False, "1": True, "1.0": True, "true": True}
)
_MOSTLY = 0.75
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u202a\u202c\u2060\ufeff"))
# As Python, NumPy, Spark and PostgreSQL print a list. Group 1 or 2 is its inside.
_LIST = re.compile(r"""\[([^][]*|\s*['"].*['"]\s*)\]|\{([^{}:]*)\}""", re.DOTALL)
_ITEM = re.compile(r"""'([^']*)'|"([^"]*)"|([^,\s][^,]*)""")


def tidy_labels(documents: Sequence[Document], separator: str | None = None) -> None:
    """Replace each label that spells a null or a list by what it means."""
    spelled = {label for document in documents if isinstance(label := document.label, str)}
    meant: dict[object, Truth | None] = {
        label: found for label in spelled if (found := _meant(label, separator)) != label
    }
    for word in spelled & _NULL_WORDS:
        warnings.warn(f'"{word}" is read as no label: if it is a class, rename it', stacklevel=1)
    for document in documents if meant else ():
        document.label = meant.get(document.label, document.label)


def labels_in_object(value: Mapping[str, Any]) -> list[str] | None:
    """Read Label Studio's choices or taxonomy, or spaCy's scores. None if it is neither.

    >>> labels_in_object({"choices": ["a"]}), labels_in_object({"a": 0, "b": 1.0})
    (['a'], ['b'])
    """
    if isinstance(choices := value.get("choices"), list):
        return list(map(str, choices))
    if isinstance(paths := value.get("taxonomy"), list):
        return ["/".join(map(str, path)) if isinstance(path, list) else str(path) for path in paths]
    if value and all(score in (0, 1, None) for score in value.values()):
        return [name for name, score in value.items() if score]
    return None


def labels_in_annotations(annotations: object) -> list[str] | None:
    """Read the last annotation of a task that Label Studio exported. None if there is none."""
    done = [
        results
        for each in (annotations if isinstance(annotations, list) else ())
        if isinstance(each, dict) and not each.get("was_cancelled")
        if isinstance(results := each.get("result"), list)
    ]
    if not done:
        return None
    values = [result.get("value") for result in done[-1] if isinstance(result, dict)]
    return [label for v in values if isinstance(v, dict) for label in labels_in_object(v) or ()]


def find_flag_columns(names: Sequence[str], records: Sequence[Mapping[str, Any]]) -> list[str]:
    """Find the columns of 0 and 1, if there are several.

    A few other values don't disqualify one: their rows are refused, or a label would just vanish.
    """

    def is_flag(name: str) -> bool:
        values = [value for record in records if not is_missing(value := record.get(name))]
        cells = [cell for value in values if (cell := str(value).strip().lower())]
        return sum(cell in _FLAGS for cell in cells) > _MOSTLY * len(cells)

    found = [name for name in names if name.strip() and is_flag(name)]
    return found if len(found) > 1 else []


def flagged_labels(record: Mapping[str, Any], columns: Sequence[str]) -> Truth | None:
    """A row whose flags are all empty has not been labelled."""
    cells = {name: cell for name in columns if (cell := to_label(pick(record, name)))}
    for name, cell in cells.items():
        if cell.lower() not in _FLAGS:
            raise InputError(
                f'"{name}" is read as a label that is 0 or 1, but holds {quote_all([cell])}: '
                "list the labels with --flag-columns, or name the --label-column"
            )
    return (
        truth_of(name.strip() for name in cells if _FLAGS[cells[name].lower()]) if cells else None
    )


@lru_cache(4096)
def _meant(cell: str, separator: str | None) -> Truth | None:
    cell = cell.translate(_INVISIBLE).strip()
    if cell in _NULL_WORDS or cell == r"\N":
        return None
    if match := _LIST.fullmatch(cell):
        if isinstance(items := embedded(cell), list):  # JSON, which may have escapes
            return to_truth([item if item is None else str(item) for item in items])
        return to_truth([*map("".join, _ITEM.findall(match[1] or match[2] or ""))])
    labels = labels_in_object(value) if isinstance(value := embedded(cell), dict) else None
    if labels is None and separator not in (None, "none"):
        return split_cell(cell, separator or " ") or None
    return to_truth(cell if labels is None else labels)
