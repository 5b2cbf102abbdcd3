"""Tell text that is like a model's training text from text that it knows nothing about.

Confidence can't: a model is often surest of foreign text. So there are two tests of their own. A
text must have some letters in a script that the training text uses, and its characters must follow
each other as they do there: the sum over its pairs of log P(b | a) / P(b) must reach a limit.
"""

import msgspec
import numpy as np
from numpy.typing import NDArray

from textcls.kernels.arrays import F32, I64, U16, U32, require
from textcls.kernels.compiling import kernel
from textcls.kernels.lanes import choose, prefetch
from textcls.text.normaliser import Text

# Characters past the table, most of them emoji, share its last row.
CHARACTERS = 1 << 16
# Columns of `characters`. WEIGHT is what a letter counts for its script: negative if that is
# foreign, and 0 for other characters. UNSEEN scores an unlisted pair that starts with the
# character, and RARITY is added for each pair that ends with it.
WEIGHT, UNSEEN, RARITY = range(3)
_COLUMNS = 4
STEPS = 16  # scores are stored in sixteenths of a natural logarithm
MOST_READ = 2000
SHARES = np.arange(1001) / 2000
LEAST_FAMILIAR_SHARE = 0.1
# Reading stops once this much weight of familiar letters, and this score, leave no doubt.
_SURE_WEIGHT, _SURE_SCORE = 24, 4 * STEPS
_USUALLY_READ, _AHEAD = 6, 4
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Familiarity(msgspec.Struct, frozen=True):
    characters: NDArray[np.int8]
    pairs: U16  # a hash table: 8 bits that identify a pair, above its score. Empty for no such test
    limit: float
    limits: F32 | None = None  # the limit that refuses each of SHARES of ordinary text

    def __post_init__(self) -> None:
        shaped = self.characters.shape == (CHARACTERS, _COLUMNS) and self.pairs.ndim == 1
        require(shaped and len(self.pairs).bit_count() <= 1, "table of familiar text")
        require(self.limits is None or self.limits.shape == SHARES.shape, "limits of familiar text")

    def refusing(self, share: float) -> Familiarity:
        """The same tests, set to refuse at most this share of ordinary text."""
        if self.limits is None:
            return self
        at = np.searchsorted(SHARES, share, "right") - 1
        return msgspec.structs.replace(self, limit=float(self.limits[at]))

    def scores(self, text: Text, documents: I64, most_read: int = MOST_READ) -> F32:
        """Score each document, given the offsets of its strings. A foreign script scores -inf."""
        return _scores(text.codes, text.offsets, documents, self.characters, self.pairs, most_read)


def pair_table(pairs: I64, scores: NDArray[np.int8], size: int) -> U16:
    """Table pairs, given as first * CHARACTERS + second. Of two in one slot, the later stays."""
    table = np.zeros(size, np.uint16)
    _fill(table, pairs, scores.view(np.uint8))
    return table


@kernel
def _slot_and_mark(pair: np.uint64, size: int) -> tuple[np.uint64, np.uint64]:
    mixed = pair * _MIXER
    mark = max(mixed >> np.uint64(56), np.uint64(1))
    return mixed >> np.uint64(32) & np.uint64(size - 1), mark


@kernel
def _fill(table: U16, pairs: I64, scores: NDArray[np.uint8]) -> None:
    for i in range(len(pairs)):
        slot, mark = _slot_and_mark(np.uint64(pairs[i]), len(table))
        table[slot] = mark << np.uint64(8) | np.uint64(scores[i])


@kernel
def _prefetch_pairs(codes: U32, start: int, pairs: U16) -> None:
    before = np.uint64(0)
    for at in range(np.uint64(start), np.uint64(min(start + _USUALLY_READ, len(codes)))):
        prefetch(pairs, _slot_and_mark(before * np.uint64(CHARACTERS) + codes[at], len(pairs))[0])
        before = np.uint64(codes[at])


@kernel
def _scores(
    codes: U32, offsets: I64, documents: I64, characters: NDArray[np.int8], pairs: U16, most: int
) -> F32:
    scores = np.empty(len(documents) - 1, np.float32)
    flat, sure = characters.reshape(-1), _SURE_SCORE if len(pairs) else 0
    for document in range(len(scores)):
        start, end = offsets[documents[document]], offsets[documents[document + 1]]
        _prefetch_pairs(codes, offsets[documents[min(document + _AHEAD, len(scores) - 1)]], pairs)
        familiar = letters = score = weight_before = 0
        before, unseen = np.uint64(0), flat[UNSEEN]
        for at in range(np.uint64(start), np.uint64(min(end, start + most))):
            code = np.uint64(min(codes[at], CHARACTERS - 1))
            row = np.uint32(code * np.uint64(_COLUMNS))
            weight = int(flat[row + WEIGHT])
            familiar, letters = familiar + max(weight, 0), letters + abs(weight)
            if len(pairs):
                slot, mark = _slot_and_mark(before * np.uint64(CHARACTERS) + code, len(pairs))
                is_listed = np.uint64(pairs[slot]) >> np.uint64(8) == mark
                gain = int(choose(is_listed, np.int8(pairs[slot]), unseen)) + flat[row + RARITY]
                # Foreign words, and runs of digits or punctuation, say nothing either way.
                score += gain * ((min(weight, weight_before) >= 0) & (weight + weight_before > 0))
            before, weight_before, unseen = code, weight, flat[row + UNSEEN]
            if min(score - sure, familiar - _SURE_WEIGHT, 2 * familiar - letters) >= 0:
                break
        scores[document] = score / STEPS if familiar >= LEAST_FAMILIAR_SHARE * letters else -np.inf
    return scores
