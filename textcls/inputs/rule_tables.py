"""Read keyword rules: a table with `keyword`, `label` and, if any rule forbids, `action`."""

from os import PathLike
from pathlib import Path

from textcls.documents import Document, label_set
from textcls.errors import InputError, quote_all
from textcls.inputs.formats import read_batches
from textcls.inputs.names import fold
from textcls.inputs.options import ReadOptions
from textcls.model.rules import ACTIONS, Rule

_COLUMNS = ReadOptions(text_column="keyword", label_column="label")


def read_rules(path: str | PathLike[str]) -> list[Rule]:
    rules = []
    try:
        batches = list(read_batches(Path(path), _COLUMNS, labelled=True, copies_all=True))
    except InputError as error:
        if "-column" not in str(error):
            raise
        raise InputError(f'{path}: rules need a header with "keyword" and "label"') from None
    for batch in batches:
        for place, row in zip(batch.places, batch.documents, strict=True):
            try:
                rules += _rules_of(row)
            except InputError as error:
                raise InputError(f"{batch.file}, {batch.unit} {place}: {error}") from None
    if not rules:
        raise InputError(f"{path} has no rules")
    return rules


def _rules_of(row: Document) -> list[Rule]:
    cells = {fold(name): fold(str(cell)) for name, cell in (row.copied or {}).items()}
    action = cells.pop("action", "")
    for name in cells.keys() - {"keyword", "label"}:
        if not action and ACTIONS.get(cells[name]):
            raise InputError(f'call the column {quote_all([name])} "action"')
    return [Rule.of(row.text, label, action) for label in label_set(row.label) or [""]]
