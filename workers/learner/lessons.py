"""Which rows a candidate learns from, and which are kept back to judge it."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import NamedTuple

import xxhash
from msgspec.structs import replace

from textcls.documents import Document, label_set, lineage, truth_of
from workers.messages.examples import Example
from workers.messages.review import shown_text
from workers.store.learning import ExampleCounts, HeldLabel

LEAST_OF_A_CLASS = 5
_HELD_OUT_ONE_IN, _MOST_HELD_OUT = 5, 1_000
_MOST_KEPT_BACK = 3_000
_MOST_VERDICTS = 200_000
_MOST_HELD_LABELS = 100


class Row(NamedTuple):
    """A labelled text: a verdict, or a row of the first file."""

    fingerprint: int  # equal for copies of a text, whatever their ids
    document: Document
    timestamp: int = 0
    audit: bool = False
    editor: str = ""

    @property
    def labels(self) -> tuple[str, ...]:
        return label_set(self.document.label)


def fingerprint(document: Document) -> int:
    return xxhash.xxh3_64_intdigest("".join("".join(shown_text(document)).split()).encode())


def class_sizes(rows: Iterable[Row], hierarchy: str | None = None) -> Counter[str]:
    """In a hierarchy, a row also counts for its labels' ancestors."""
    return Counter(
        node for row in rows for label in row.labels for node in lineage(label, hierarchy)
    )


class FirstFile:
    """A fifth of each class is held out of every candidate, as an anchor that no editor moves."""

    def __init__(self, documents: Sequence[Document], unlabelled: Sequence[Document] = ()) -> None:
        self.unlabelled = unlabelled
        self.rows = sorted((Row(fingerprint(d), d) for d in documents), key=lambda row: row[0])
        self.classes = set(class_sizes(self.rows))
        one_in = max(_HELD_OUT_ONE_IN, -(-len(documents) // _MOST_HELD_OUT))
        seen, held = Counter[tuple[str, ...]](), set()
        for row in {row.fingerprint: row for row in self.rows}.values():
            seen[row.labels] += 1
            if seen[row.labels] % one_in == 0:
                held.add(row.fingerprint)
        self.held_out = [row for row in self.rows if row.fingerprint in held]
        self.training = [row for row in self.rows if row.fingerprint not in held]


@dataclass(frozen=True)
class Lessons:
    usable: list[Row]  # oldest first
    verdicts: list[Row]  # of those, the latest on each text
    counts: ExampleCounts
    held: list[HeldLabel]
    classes: set[str]  # known, or accepted

    @classmethod
    def of(
        cls,
        examples: Iterable[Example],
        known: Collection[str],
        rulings: Mapping[str, str | None],
        *,
        multi_label: bool,
    ) -> Lessons:
        classes = {c for c in (*known, *rulings) if rulings.get(c, c) == c}
        counts, unknown, usable = Counter[str](), Counter[str](), list[Row]()
        for example in sorted(examples, key=lambda each: each.timestamp):
            ruled = {_ruled(label, rulings) for label in label_set(example.label)}
            labels = set(filter(None, ruled))
            if not example.has_text:
                counts["searching" if example.searches == 1 else "gone"] += 1
            elif labels - classes:
                counts["held"] += 1
                unknown.update(labels - classes)
            elif (ruled and not labels) or not (multi_label or len(labels) == 1):
                counts["unusable"] += 1
            else:
                counts["usable"] += 1
                document = Document(example.text, example.title, (), example.id, truth_of(labels))
                about = example.timestamp, example.audit, example.editor
                usable.append(Row(fingerprint(document), document, *about))
        latest = {row.fingerprint: row for row in usable}
        verdicts = [row for row in usable if latest[row.fingerprint] is row][-_MOST_VERDICTS:]
        held = [
            HeldLabel(label, count, next(iter(get_close_matches(label, classes, 1, 0.5)), None))
            for label, count in unknown.most_common(_MOST_HELD_LABELS)
        ]
        return cls(usable, verdicts, ExampleCounts(**counts), held, classes)


def training_rows(
    first: FirstFile,
    verdicts: Sequence[Row],
    unseen: Sequence[Row],
    rulings: Mapping[str, str | None],
) -> list[Row]:
    """Return the first file and the verdicts, less the audit verdicts that the trial starts with.

    Those are up to half of the verdicts that the active model has not seen, chosen by their text's
    hash. They are learned from once a later model is active.
    """
    audited = sorted(row.fingerprint for row in unseen if row.audit)
    kept_back = set(audited[: min(len(unseen) // 2, _MOST_KEPT_BACK)])
    judged = {row.fingerprint for row in verdicts}
    rows = ruled_rows([row for row in first.training if row.fingerprint not in judged], rulings)
    return rows + [row for row in verdicts if row.fingerprint not in kept_back]


def ruled_rows(rows: Iterable[Row], rulings: Mapping[str, str | None]) -> list[Row]:
    """Apply a person's merging or dropping of classes to rows of the first file."""
    kept = []
    for row in rows:
        labels = set(filter(None, (_ruled(label, rulings) for label in row.labels)))
        if labels or not row.labels:
            kept.append(row._replace(document=replace(row.document, label=truth_of(labels))))
    return kept


def _ruled(label: str, rulings: Mapping[str, str | None]) -> str | None:
    """Follow mappings: a label may be mapped to a class that is later merged into another."""
    target: str | None = label
    for _ in rulings:
        if target is None or rulings.get(target, target) == target:
            break
        target = rulings[target]
    return target
