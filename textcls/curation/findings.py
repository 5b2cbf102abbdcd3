"""Check a training set: doubtful labels, near-duplicates, and classes that may be mistakes."""

import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from math import log

import msgspec
import numpy as np
lazy from sklearn.metrics import roc_auc_score

from textcls.curation.duplicates import first_copies, signatures
from textcls.documents import Document, Id, Truth, label_set, truth_of
from textcls.features.labels import flag_labels, pairs_of
from textcls.inputs.label_sets import is_multi_label
from textcls.kernels.arrays import F32, I64, Bool
from textcls.training import cross_validate
from textcls.training.fit import Progress

type Place = tuple[str, int | str]  # a file, and a line of it
type _Doubt = tuple[int, list[int], float, float]  # a row, likelier labels, confidence, odds

_EXCERPT = 200
# A label is doubted if another is this many times as likely.
_LEAST_ODDS = 3.0
# With fewer rows, a model that lacks one of them knows too little of the class to doubt it.
_FEWEST_ROWS = 5
_FEWEST_TO_COMPARE = 10
_LEAST_MIXED, _MOST_SEPARATION = 0.2, 0.7


class Row(msgspec.Struct):
    file: str
    line: int | str  # or a file's name in a folder; from Python, the position counted from 0
    id: Id | None
    label: Truth
    text: str  # its beginning


class Mislabelled(Row):
    likelier: Truth
    confidence: float  # in the likelier label
    odds: float  # how many times as likely that is as the row's own label


class Duplicates(msgspec.Struct):
    labels: list[Truth]  # more than one is a contradiction
    rows: list[Row]


class Typo(msgspec.Struct):
    label: str
    rows: int
    likelier: str


class Confusable(msgspec.Struct):
    labels: tuple[str, str]
    # How often a row of one class and a row of the other are ranked rightly. Chance gives 0.5.
    separation: float


class Findings(msgspec.Struct):
    """Each list has the most pressing first."""

    rows: int
    mislabelled: list[Mislabelled]
    near_duplicates: list[Duplicates]
    typos: list[Typo]
    confusable: list[Confusable]
    too_small: dict[str, int]  # classes whose labels could not be checked, and their rows


def check_documents(
    documents: Sequence[Document],
    places: Sequence[Place] | None = None,
    progress: Progress | None = None,
) -> Findings:
    places = places or [("", index) for index in range(len(documents))]
    if not (multi_label := is_multi_label(documents)):
        kept = [index for index, each in enumerate(documents) if isinstance(each.label, str)]
        documents, places = [documents[index] for index in kept], [places[index] for index in kept]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "these classes have under")  # `too_small` says so
        names, probabilities = cross_validate(documents, multi_label=multi_label, progress=progress)
    members = flag_labels([document.label for document in documents], names)
    scores, sizes = np.log(np.maximum(probabilities, 1e-30)), members.sum(axis=0)
    confusion = np.zeros((len(names), len(names)), np.int64)
    rows, labels = pairs_of(members)
    # A label beside the likeliest one is not confused with it.
    best = scores.argmax(axis=1)[rows]
    np.add.at(confusion, (labels, np.where(members[rows, best], labels, best)), 1)

    def row(index: int) -> Row:
        document = documents[index]
        return Row(*places[index], document.id, document.label or (), document.excerpt(_EXCERPT))

    typos = sorted(_typos(names, confusion), key=lambda typo: -typo.rows)
    misspelled = {typo.label for typo in typos}
    # A typo is fixed once for the whole class, so its rows and its likeness are not listed again.
    checked = (sizes >= _FEWEST_ROWS) & [name not in misspelled for name in names]
    scores[:, [name in misspelled for name in names]] = -np.inf
    doubts = (_doubted_flags if multi_label else _doubted)(scores, members, checked)
    mislabelled = [
        Mislabelled(
            **msgspec.structs.asdict(row(index)),
            likelier=truth_of(names[label] for label in likelier),
            confidence=round(confidence, 4),
            odds=round(odds, 1),
        )
        for index, likelier, confidence, odds in doubts
    ]
    groups = [list(map(row, group)) for group in _groups(documents)]
    duplicates = [
        Duplicates(sorted({each.label for each in group}, key=label_set), group) for group in groups
    ]
    return Findings(
        len(documents),
        mislabelled,
        sorted(duplicates, key=lambda group: (len(group.labels) == 1, -len(group.rows))),
        typos,
        sorted(
            _confusable(names, scores, members, confusion * np.outer(checked, checked)),
            key=lambda pair: pair.separation,
        ),
        {n: int(s) for n, s in zip(names, sizes, strict=True) if s < _FEWEST_ROWS},
    )


def _doubted(scores: F32, members: Bool, checked: Bool) -> Iterator[_Doubt]:
    """Rank by odds: a label's own probability is also low where the text just says little."""
    labels, best = members.argmax(axis=1), scores.argmax(axis=1)
    rows = np.flatnonzero(checked[labels])
    gaps = scores[rows, best[rows]] - scores[rows, labels[rows]]
    for at in _largest(gaps):
        row = int(rows[at])
        yield row, [best[row]], float(np.exp(scores[row].max())), float(np.exp(gaps[at]))


def _doubted_flags(scores: F32, members: Bool, checked: Bool) -> Iterator[_Doubt]:
    """Rank by the odds against a row's most doubtful label, be that one too many or too few."""
    odds_for = scores - np.log(np.maximum(-np.expm1(scores), 1e-7))
    against = np.where(checked, np.where(members, -odds_for, odds_for), 0)
    for row in _largest(against.max(axis=1)):
        odds = float(np.exp(against[row].max()))
        likelier = members[row] ^ (against[row] >= log(_LEAST_ODDS))
        yield row, np.flatnonzero(likelier).tolist(), odds / (1 + odds), odds


def _largest(log_odds: F32) -> list[int]:
    doubted = np.count_nonzero(log_odds >= log(_LEAST_ODDS))
    rows: list[int] = np.argsort(-log_odds, kind="stable")[:doubted].tolist()
    return rows


def _groups(documents: Sequence[Document]) -> list[list[int]]:
    groups = defaultdict(list)
    for index, first in enumerate(first_copies(signatures(documents)).tolist()):
        if first != index:
            groups[first].append(index)
    return [[first, *copies] for first, copies in sorted(groups.items())]


def _typos(names: Sequence[str], confusion: I64) -> Iterator[Typo]:
    """A class is a typo of a larger one that is spelled the same but for case and the like.

    So is one that is a slip of the keys away from a far larger class, if its rows read like that
    class's. The name alone can't say: "grade 1" is as near to "grade 2".
    """
    sizes, plain = confusion.sum(axis=1), list(map(_plain, names))
    usual: dict[str, int] = {}
    for number in np.argsort(-sizes, kind="stable").tolist():
        meant = usual.setdefault(plain[number], number)
        if meant == number:
            meant = int(confusion[number].argmax())
            is_absorbed = 2 * confusion[number, meant] >= sizes[number]
            if not (is_absorbed and sizes[meant] >= 3 * sizes[number]):
                continue
            if not _is_slip(plain[number], plain[meant]):
                continue
        yield Typo(names[number], int(sizes[number]), names[meant])


def _plain(name: str) -> str:
    """Drop what differs between spellings of one name.

    >>> _plain("Real_Estate") == _plain("real estate"), _plain("１.0"), _plain("-1")
    (True, '1', '-1')
    """
    folded = unicodedata.normalize("NFKC", name).casefold().removesuffix(".0")
    return "".join(folded.replace("_", " ").split())


def _is_slip(name: str, other: str) -> bool:
    """Whether one character is wrong, missing or moved; or two, in a long name.

    >>> _is_slip("体肓", "体育"), _is_slip("sprots", "sports"), _is_slip("12", "13")
    (True, True, False)
    """
    if [*filter(str.isdigit, name)] != [*filter(str.isdigit, other)]:
        return False
    shared = sum(block.size for block in SequenceMatcher(None, name, other).get_matching_blocks())
    longest = max(len(name), len(other))
    return shared > 0 and longest - shared <= 1 + (longest >= 8)


def _confusable(
    names: Sequence[str], scores: F32, members: Bool, confusion: I64
) -> Iterator[Confusable]:
    """Errors alone would also name any small class beside a large one, so rank the rows too."""
    sizes = members.sum(axis=0)
    mixed = confusion >= _LEAST_MIXED * sizes[:, None]
    large = sizes >= _FEWEST_TO_COMPARE
    for first, second in np.argwhere(np.triu(mixed | mixed.T, 1) & np.outer(large, large)):
        rows = np.flatnonzero(members[:, first] != members[:, second])
        if members[rows, first].all() or members[rows, second].all():
            continue  # one comes only with the other
        leaning = scores[rows, first] - scores[rows, second]
        separation = float(roc_auc_score(members[rows, first], leaning))
        if separation <= _MOST_SEPARATION:
            yield Confusable((names[first], names[second]), round(separation, 3))
