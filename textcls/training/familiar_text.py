"""Learn which scripts and pairs of characters are familiar, and how odd a text may be."""

import unicodedata
from functools import cache

import numpy as np
from msgspec.structs import replace

from textcls.config import Config
from textcls.documents import Document
from textcls.kernels.arrays import F64, I64, Bool, offsets_of
from textcls.model.familiarity import (
    CHARACTERS,
    LEAST_FAMILIAR_SHARE,
    MOST_READ,
    RARITY,
    SHARES,
    STEPS,
    UNSEEN,
    WEIGHT,
    Familiarity,
    pair_table,
)
from textcls.text.batch import chunks
from textcls.text.dictionary import jieba_entries
from textcls.text.normaliser import HAN, LETTER, Text, standard_normaliser, to_codes
from textcls.training.corpus import Corpus

_MOST_DOCUMENTS, _MOST_CHARACTERS = 50_000, 3_000_000
# With fewer, a limit that few documents fall under can't be measured.
_FEWEST_FOR_PAIRS = 1000
_FOLDS = 5
_HAN_WEIGHT = 6  # a Han character says about as much as a word of six letters
# A script is familiar if it is the main one of this share of all documents, or of one class's.
_OF_ALL, _OF_A_CLASS = 0.005, 0.2
# Articles' limit must also suit short texts, whose scores vary more.
_SHORT_TEXT = 24
_DISCOUNT = 0.85  # taken from each pair's count, for the pairs that were not seen
# jieba's dictionary stands in for Chinese that the training text lacks.
_DICTIONARY_PAIRS, _DICTIONARY_TRUST, _DICTIONARY_CHARACTERS = 100_000, 0.7, 20_000
_RARE = 2e-5  # a letter less likely than this counts against a text
_LARGEST_TABLE = 1 << 18  # a larger one would fall out of the cache


def fit_familiarity(corpus: Corpus, config: Config) -> Familiarity | None:
    """Refuse at most about `max_unfamiliar` of text like the corpus's. None if that is 0."""
    if not (max_share := config.max_unfamiliar):
        return None
    # Unlabelled text counts as one more class.
    unlabelled = corpus.unlabelled if config.uses_unlabelled else ()
    everything = [*corpus.documents, *unlabelled]
    labels = np.append(corpus.strata, np.full(len(unlabelled), len(corpus.names) + 1))
    folds = np.append(corpus.folds(_FOLDS, 0), np.arange(len(unlabelled)) % _FOLDS)
    # Each class's first documents come first, so that the sample leaves out no small class.
    by_class = np.argsort(labels, kind="stable")
    ranks = np.arange(len(labels)) - np.searchsorted(labels[by_class], labels[by_class])
    rows = by_class[np.argsort(ranks, kind="stable")[:_MOST_DOCUMENTS]]
    text, documents = _beginnings([everything[row] for row in rows.tolist()])
    labels, folds = (values[rows[: len(documents) - 1]] for values in (labels, folds))
    codes = np.minimum(text.codes, CHARACTERS - 1).astype(np.int64)
    owners = np.repeat(np.arange(len(documents) - 1), np.diff(text.offsets[documents]))
    weights = _letter_weights(codes, owners, labels)
    characters = np.zeros((CHARACTERS, 4), np.int8)
    characters[:, WEIGHT] = weights
    if len(labels) < _FEWEST_FOR_PAIRS:
        return Familiarity(characters, np.zeros(0, np.uint16), 0.0)

    pairs = _Pairs(codes, characters)
    scores = np.empty((2, len(labels)))
    for fold in range(_FOLDS):
        without = pairs.fit(folds[owners] != fold, 0.0)
        for row, most_read in enumerate((MOST_READ, _SHORT_TEXT)):
            scores[row, folds == fold] = without.scores(text, documents, most_read)[folds == fold]
    scores[np.isinf(scores)] = 0
    # A class of odd text, such as spam, must keep most of its documents.
    sizes = np.bincount(labels)
    limits = [np.quantile(scores[0, labels == c], 0.1) for c in np.flatnonzero(sizes >= 10)]
    by_share = np.quantile(scores, SHARES, axis=1, method="lower").min(axis=1)
    whole = pairs.fit(np.ones(len(codes), np.bool_), 0.0)
    choices = np.minimum(by_share, min([0, *limits])).astype(np.float32)
    return replace(whole, limits=choices).refusing(max_share)


def _beginnings(documents: list[Document]) -> tuple[Text, I64]:
    """Return the start of each document, as long as the budget of characters allows."""
    room = min(MOST_READ, max(_MOST_CHARACTERS // len(documents), 300))
    strings = [
        " ".join(string[:room] for string in chunk.strings[start:end]).strip()[:room]
        for chunk in chunks(documents)
        for start, end in zip(chunk.offsets[:-1], chunk.offsets[1:], strict=True)
    ]
    count = np.searchsorted(offsets_of([*map(len, strings)]), _MOST_CHARACTERS)
    text = standard_normaliser()(strings[:count])
    return text, np.arange(len(text.offsets))


def _letter_weights(codes: I64, owners: I64, labels: I64) -> I64:
    scripts, weights = _scripts()
    count = int(scripts.max()) + 1
    cells = owners * count + scripts[codes]
    sizes = np.bincount(cells, weights[codes], len(labels) * count).reshape(-1, count)
    leads = sizes > (1 - LEAST_FAMILIAR_SHARE) * sizes.sum(axis=1, keepdims=True)
    familiar = (leads.mean(axis=0) > _OF_ALL) | (sizes.sum(axis=0) > _OF_A_CLASS * sizes.sum())
    for label in np.unique(labels):
        familiar |= leads[labels == label].mean(axis=0) > _OF_A_CLASS
    return np.where(familiar[scripts], weights, -weights)


@cache
def _scripts() -> tuple[I64, I64]:
    """Number each character's script, and give its weight: 0 unless it is a letter."""
    kinds = standard_normaliser().kinds[:CHARACTERS]
    is_letter = (kinds == LETTER) & [chr(code).isalpha() for code in range(CHARACTERS)]
    # A letter's name starts with its script, as in CYRILLIC SMALL LETTER A.
    names = np.where(kinds == HAN, "CJK", "").astype(object)
    names[is_letter] = [
        unicodedata.name(chr(code), "").partition(" ")[0] for code in np.flatnonzero(is_letter)
    ]
    return np.unique(names, return_inverse=True)[1], np.where(kinds == HAN, _HAN_WEIGHT, is_letter)


class _Pairs:
    """Absolute discounting, which backs off to the dictionary and then to single characters."""

    def __init__(self, codes: I64, characters: np.ndarray) -> None:
        self._codes, self._characters = codes, characters
        listed, shares, self._singles = _dictionary()
        is_chinese = characters[ord("的"), WEIGHT] > 0
        listed, shares = listed[: len(listed) * is_chinese], shares[: len(listed) * is_chinese]
        seen = np.append(0, codes[:-1]) * CHARACTERS + codes
        self._pairs, places = np.unique(np.append(seen, listed), return_inverse=True)
        self._places = places[: len(seen)]
        self._shares = np.bincount(places[len(seen) :], shares, len(self._pairs))

    def fit(self, kept: Bool, limit: float) -> Familiarity:
        first, second = np.divmod(self._pairs, CHARACTERS)
        counts = np.bincount(self._places[kept], minlength=len(first))
        singles = np.bincount(self._codes[kept], minlength=CHARACTERS) + self._singles + 0.002
        singles /= singles.sum()
        totals = np.bincount(first, counts, CHARACTERS) + 1
        spare = (_DISCOUNT * np.bincount(first, counts > 0, CHARACTERS) + 1) / totals
        unseen = spare * (1 - np.bincount(first, self._shares, CHARACTERS))
        chances = np.maximum(counts - _DISCOUNT, 0) / totals[first] + spare[first] * self._shares
        ratios = chances / singles[second] + unseen[first]

        characters = self._characters.copy()
        characters[:, UNSEEN] = _stored(unseen)
        characters[:, RARITY] = _stored(np.clip(singles / _RARE, 0.05, 1)) * (
            characters[:, WEIGHT] > 0
        )
        listed = np.flatnonzero(chances)
        listed = listed[np.argsort((chances * singles[first])[listed], kind="stable")]
        size = min(1 << (2 * len(listed)).bit_length(), _LARGEST_TABLE)
        table = pair_table(self._pairs[listed], _stored(ratios[listed]), size)
        return Familiarity(characters, table, limit)


def _stored(ratios: F64) -> np.ndarray:
    return np.round(STEPS * np.clip(np.log(ratios), -4, 6)).astype(np.int8)


@cache
def _dictionary() -> tuple[I64, F64, F64]:
    """Return jieba's commonest pairs, each one's chance after its first, and single counts."""
    entries, _ = jieba_entries()
    codes = np.minimum(to_codes("\0".join(entries) + "\0"), CHARACTERS - 1).astype(np.int64)
    uses = np.repeat([e.frequency for e in entries.values()], [len(word) + 1 for word in entries])
    singles = np.bincount(codes, uses * (codes > 0), CHARACTERS)
    inside = np.flatnonzero(codes[:-1] * codes[1:])
    pairs, places = np.unique(codes[inside] * CHARACTERS + codes[inside + 1], return_inverse=True)
    counts = np.bincount(places, uses[inside])
    common = np.argsort(-counts, kind="stable")[:_DICTIONARY_PAIRS]
    shares = _DICTIONARY_TRUST * counts[common] / singles[pairs[common] // CHARACTERS]
    return pairs[common], shares, _DICTIONARY_CHARACTERS * singles / singles.sum()
