"""Credit terms' effects to words: people read those, and not characters or bigrams."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from textcls.explain.keywords import Weighted, name_occurrences
from textcls.features.extractor import Extractor, Reading
from textcls.features.rows import TermRows
from textcls.features.vocabulary import UNKNOWN
from textcls.kernels.arrays import F32, F64, I64, U32
from textcls.kernels.compiling import kernel

_NOTHING = 1e-6


def word_effects(reading: Reading, ids: U32, rows: TermRows, effects: F32, terms: int) -> F64:
    """Spread each term's effect over the characters that it covers, and sum those by word.

    `ids` has the term of each occurrence, and `effects` a value for each entry of `rows`.
    """
    found, words = reading.found, reading.words
    shares = _shares(found.offsets, ids, rows.offsets, rows.ids, effects, terms)
    shares /= found.ends - found.starts
    size = len(reading.text.codes) + 1
    steps = np.bincount(found.starts, shares, size) - np.bincount(found.ends, shares, size)
    before = np.append(0.0, np.cumsum(np.cumsum(steps)))
    totals: F64 = before[words.ends] - before[words.starts]
    if reading.weights is not None:
        totals[reading.weights == 0] = 0
    return totals


def strongest_words(
    extractor: Extractor, reading: Reading, effects: F64, count: int
) -> Iterator[tuple[Weighted, Weighted]]:
    """Yield each document's words for and against, with the repeats of a word added up."""
    found, bounds = reading.found, reading.words.offsets[reading.documents]
    # Each document's first occurrences are its words.
    places = np.arange(len(effects)) + np.repeat(found.offsets[:, 0] - bounds[:-1], np.diff(bounds))
    distinct, ids = np.unique(found.keys[places], return_inverse=True)
    offsets, firsts, sums = _add_repeats(bounds, ids, effects, len(distinct))
    owners = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    order, ranks = np.lexsort((-sums, owners)), np.arange(len(sums))

    def side(chosen: I64) -> Iterator[Weighted]:
        names = name_occurrences(extractor, reading, places[firsts[order[chosen]]])
        weighted = list(zip(names, sums[order[chosen]].tolist(), strict=True))
        return (weighted[a:b] for a, b in pairwise(np.searchsorted(chosen, offsets).tolist()))

    supporting = np.flatnonzero((ranks < offsets[owners] + count) & (sums[order] > _NOTHING))
    opposing = np.flatnonzero((ranks >= offsets[owners + 1] - count) & (sums[order] < -_NOTHING))
    return zip(side(supporting), (words[::-1] for words in side(opposing)), strict=True)


@kernel
def _shares(bounds: I64, ids: U32, offsets: I64, row_ids: U32, effects: F32, terms: int) -> F64:
    """Divide each term's effect among its occurrences in the document."""
    shares = np.zeros(len(ids), np.float64)
    effect_of, repeats = np.empty(terms, np.float32), np.empty(terms, np.int32)
    for row in range(len(bounds)):
        occurrences = range(bounds[row, 0], bounds[row, -1])
        for i in occurrences:
            if ids[i] != UNKNOWN:
                effect_of[ids[i]] = repeats[ids[i]] = 0
        for i in occurrences:
            if ids[i] != UNKNOWN:
                repeats[ids[i]] += 1
        for entry in range(offsets[row], offsets[row + 1]):
            effect_of[row_ids[entry]] = effects[entry]
        for i in occurrences:
            if ids[i] != UNKNOWN:
                shares[i] = np.float64(effect_of[ids[i]]) / repeats[ids[i]]
    return shares


@kernel
def _add_repeats(bounds: I64, ids: I64, values: F64, distinct: int) -> tuple[I64, I64, F64]:
    """Return the offsets of each document's distinct words, their first places and their sums."""
    offsets, entry_of = np.zeros(len(bounds), np.int64), np.full(distinct, -1, np.int64)
    firsts, sums = np.empty(len(ids), np.int64), np.zeros(len(ids), np.float64)
    n = 0
    for row in range(len(bounds) - 1):
        for i in range(bounds[row], bounds[row + 1]):
            if entry_of[ids[i]] < offsets[row]:
                entry_of[ids[i]], firsts[n] = n, i
                n += 1
            sums[entry_of[ids[i]]] += values[i]
        offsets[row + 1] = n
    return offsets, firsts[:n], sums[:n]
