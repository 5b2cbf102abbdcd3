"""Find texts that are nearly the same, by MinHash.

A text is the set of its pairs of neighbouring tokens: Han characters, words and numbers. Its
signature is the least value that each of 64 hash functions takes on that set. Two signatures agree
in about the share of places that the two sets have of their pairs in common.
"""

from collections.abc import Sequence

import numpy as np
lazy from scipy.sparse import coo_array
lazy from scipy.sparse.csgraph import connected_components

from textcls.documents import Document
from textcls.kernels.arrays import I64, U8, U16, U32
from textcls.kernels.compiling import kernel
from textcls.text.batch import chunks
from textcls.text.normaliser import HAN, SYMBOL, standard_normaliser

_HASHES = 64
_LEAST_SHARED = 0.7
_MULTIPLIERS = (np.random.default_rng(0).integers(2**32, size=_HASHES) | 1).astype(np.uint32)
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_ZERO, _NINE = ord("0"), ord("9")


def signatures(documents: Sequence[Document]) -> U16:
    """Case, width, script, spacing, punctuation and the values of numbers make no difference."""
    parts = []
    for chunk in chunks(documents):
        text = standard_normaliser()(chunk.strings, chunk.lengths)
        parts.append(_sign(text.codes, text.kinds, text.offsets[chunk.offsets], _MULTIPLIERS))
    return np.concatenate(parts)


def first_copies(signed: U16) -> I64:
    """For each row, return the first row of its group of near-duplicates: itself, if it is new."""
    count = len(signed)
    links = []
    # Only rows that agree in a whole band of four places are compared, which avoids most pairs.
    for band in signed.view(np.uint64).T:
        firsts = _first_with_each(band)
        later = np.flatnonzero(firsts != np.arange(count))
        alike = (signed[later] == signed[firsts[later]]).mean(axis=1) >= _LEAST_SHARED
        links.append(np.stack([later[alike], firsts[later[alike]]]))
    ends = np.concatenate(links, axis=1)
    graph = coo_array((np.ones(ends.shape[1], np.bool_), tuple(ends)), shape=(count, count))
    return _first_with_each(connected_components(graph, directed=False)[1])


def _first_with_each(values: np.ndarray) -> I64:
    _, firsts, inverse = np.unique(values, return_index=True, return_inverse=True)
    return firsts[inverse]


@kernel
def _sign(codes: U32, kinds: U8, bounds: I64, multipliers: U32) -> U16:
    signed = np.empty((len(bounds) - 1, len(multipliers)), np.uint16)
    least = np.empty(len(multipliers), np.uint32)
    for row in range(len(signed)):
        least[:] = 0xFFFFFFFF
        before = token = np.uint64(0)
        for at in range(bounds[row], bounds[row + 1]):
            if kinds[at] > SYMBOL:
                continue
            # Every string ends in a character that is no part of a word, so `at + 1` exists.
            is_digit = _ZERO <= codes[at] <= _NINE
            if not (is_digit and _ZERO <= codes[at + 1] <= _NINE):
                token = (token + np.uint64(_ZERO if is_digit else codes[at])) * _MIXER
            if kinds[at] in (HAN, SYMBOL) or not HAN < kinds[at + 1] < SYMBOL:
                pair = np.uint32(
                    (before ^ before >> np.uint64(29) ^ token) * _MIXER >> np.uint64(32)
                )
                for i in range(len(least)):
                    least[i] = min(least[i], np.uint32(pair * multipliers[i]))
                before, token = token, np.uint64(0)
        for i in range(len(least)):
            signed[row, i] = least[i] & 0xFFFF
    return signed
