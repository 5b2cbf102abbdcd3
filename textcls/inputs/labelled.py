"""A labelled corpus, with a report of the rows that can't be learned from as they stand."""

import warnings
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from msgspec.structs import replace

from textcls.documents import MAX_CLASSES, Document, Truth, label_set, spell_truth
from textcls.errors import InputError, quote_all
from textcls.files import name_of
from textcls.inputs.formats import Paths, listed, read_batches
from textcls.inputs.label_sets import is_multi_label, joined_cells, with_deepest_labels
from textcls.inputs.names import fold
from textcls.inputs.options import ReadOptions
from textcls.terminal.printing import counted
lazy from textcls.model.fitted import Model

_EXAMPLES = 5

type _Place = tuple[str, str, int | str]  # a file, what its places count, and one of them
type _Placed = tuple[_Place, Document]


class CorpusWarning(UserWarning):
    """Rows of a corpus that were left out, or that contradict each other."""


class Labelling(NamedTuple):
    """What is known of a corpus's labels before it is read."""

    multi_label: bool | None = None  # None leaves it to the share of rows with several labels
    hierarchy: str | None = None
    known: Collection[str] = ()  # these are names, whatever marks they hold


class Rows(NamedTuple):
    labelled: list[Document]
    unlabelled: list[Document]
    multi_label: bool


def read_labelled(
    paths: Paths, options: ReadOptions | None = None, labelling: Labelling | None = None
) -> list[Document]:
    """Return the documents that have labels and some text, and warn of all others."""
    return read_corpus(paths, options, labelling).labelled


def read_for(model: Model, paths: Paths, options: ReadOptions | None = None) -> list[Document]:
    """Read labelled documents whose labels are meant to be a model's."""
    labelling = Labelling(model.multi_label, model.hierarchy, frozenset(model.labels))
    return read_corpus(paths, options, labelling).labelled


def read_training(
    paths: Paths, options: ReadOptions | None = None, labelling: Labelling | None = None
) -> tuple[list[Document], list[Document]]:
    """Return the labelled documents and the unlabelled. Warn of all others."""
    return read_corpus(paths, options, labelling, uses_unlabelled=True)[:2]


def read_corpus(
    paths: Paths,
    options: ReadOptions | None = None,
    labelling: Labelling | None = None,
    *,
    uses_unlabelled: bool = False,
) -> Rows:
    names = [*map(name_of, listed(paths))]
    name = names[0] if len(names) == 1 else f"{names[0]} with {counted(len(names) - 1, 'other')}"
    rows, unlabelled, empty = _sort_rows(paths, options)
    multi_label = settle_labels([document for _, document in rows], options, labelling)
    several, untagged = [], []
    if not multi_label:
        several = [row for row in rows if len(label_set(row[1].label)) > 1]
        untagged = [row for row in rows if row[1].label == ()]
        rows = [row for row in rows if isinstance(row[1].label, str)]

    def described(found: list[_Placed], problem: str) -> str:
        places = _list(sorted(place for place, _ in found), name)
        return f"{counted(len(found), 'row')} {problem} ({places})"

    left_out = [
        described(found, problem)
        for found, problem in (
            ([] if uses_unlabelled and rows else unlabelled + untagged, "without a label"),
            (several, "with several labels, which only a multi-label model takes"),
            (empty, "without any text"),
        )
        if found
    ]
    classes = Counter(label for _, document in rows for label in label_set(document.label))
    if not rows:
        if not left_out:
            raise InputError(f"{name} has no documents")
        hint = ": name the labels' column with --label-column" if unlabelled else ""
        raise InputError(f"{name} has only {' and '.join(left_out)}{hint}")
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"{name} has {len(classes):,} different labels; the limit is {MAX_CLASSES:,}. "
            "If they come from the wrong column, name the right one with --label-column; "
            "if a cell joins several, give the --label-separator"
        )
    reports = [f"left out {each}" for each in left_out] + _conflicts(rows, name) + _twins(classes)
    if uses_unlabelled and untagged:
        found = described(untagged, "with an empty list of labels")
        reports.append(f"read {found} as unlabelled; with --multi-label, they have no tag")
    for report in reports:
        warnings.warn(f"{name}: {report}", CorpusWarning, stacklevel=3)
    others = [replace(document, label=None) for _, document in unlabelled + untagged]
    return Rows([document for _, document in rows], others, multi_label)


def settle_labels(
    documents: Sequence[Document], options: ReadOptions | None, labelling: Labelling | None = None
) -> bool:
    """Part the cells that join several labels, and say whether the corpus is multi-label."""
    multi_label, hierarchy, known = labelling or Labelling()
    if not (options and options.label_separator):
        cells = Counter(label for each in documents if isinstance(label := each.label, str))
        joined: Mapping[Any, Truth] = joined_cells(
            cells, known, hierarchy, expected=bool(multi_label)
        )
        for document in documents if joined else ():
            document.label = joined.get(document.label, document.label)
    for document, deepest in zip(documents, with_deepest_labels(documents, hierarchy), strict=True):
        document.label = deepest.label
    return is_multi_label(documents) if multi_label is None else multi_label


def _sort_rows(paths: Paths, options: ReadOptions | None) -> tuple[list[_Placed], ...]:
    """Return the rows that are labelled, those that are not, and those without text."""
    kinds: tuple[list[_Placed], ...] = ([], [], [])
    labelled, unlabelled, empty = kinds
    for batch in read_batches(paths, options, labelled=True):
        for place, document in zip(batch.places, batch.documents, strict=True):
            row = (batch.file, batch.unit, place), document
            if not (document.text.strip() or document.title.strip() or document.blocks):
                empty.append(row)
            else:
                (unlabelled if document.label is None else labelled).append(row)
    return kinds


def _conflicts(rows: list[_Placed], name: str) -> list[str]:
    first: dict[object, _Placed] = {}
    conflicts: dict[object, str] = {}
    for place, document in rows:
        key = (document.text.strip(), document.title.strip(), document.blocks)
        other_place, other = first.setdefault(key, (place, document))
        if other.label != document.label and key not in conflicts:
            labels = quote_all([spell_truth(other.label), spell_truth(document.label)])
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
