"""The factors that depend on a word's kind and place. They scale term frequency."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textcls.config import Factors
from textcls.features.vocabulary import UNKNOWN
from textcls.kernels.arrays import F32, I64, U32
from textcls.kernels.compiling import kernel
from textcls.text.lexicon import Meaning
from textcls.text.structure import PLACES

# jieba's conjunctions, adverbs, interjections, onomatopoeia, prepositions, pronouns, particles.
_FUNCTION_TAGS = tuple("cdeopruy")
# Nouns and verbs, with abbreviations, idioms and set phrases.
_NOUN_VERB_TAGS = tuple("nvjil")


def sense_weights(factors: Factors, only_user: bool, meanings: Sequence[Meaning]) -> F32 | None:
    """Weigh each sense of the lexicon by its part of speech. None if all weigh 1."""
    if factors.part_of_speech == "all" and not factors.tag_weights and not only_user:
        return None
    weights = [_tag_weight(factors, m.tag) * (m.from_user or not only_user) for m in meanings]
    return np.array(weights, np.float32)


def _tag_weight(factors: Factors, tag: str) -> float:
    """Words with no tag, such as English ones, always stay."""
    if tag and (
        (factors.part_of_speech == "content" and tag.startswith(_FUNCTION_TAGS))
        or (factors.part_of_speech == "nouns_verbs" and not tag.startswith(_NOUN_VERB_TAGS))
    ):
        return 0.0
    return factors.tag_weights.get(tag, factors.tag_weights.get(tag[:1], 1.0))


def place_weights(factors: Factors) -> F32 | None:
    """Weigh each combination of places by the product of its factors. None if all weigh 1."""
    weights = [getattr(factors, place) for place in PLACES]
    if set(weights) == {1.0}:
        return None
    products = [
        math.prod(weight for bit, weight in enumerate(weights) if places >> bit & 1)
        for places in range(1 << len(PLACES))
    ]
    return np.minimum(products, 1e4).astype(np.float32)


def spread_strengths(factors: Factors) -> tuple[float, float, float]:
    return factors.diameter, factors.first_location, factors.deviation


@kernel
def owners(word_starts: U32, word_bounds: I64, text_bounds: I64) -> U32:
    """Give each character the word that it is in, or else the nearest before it.

    In a document without words, that is one past the batch's last word.
    """
    found = np.zeros(text_bounds[-1], np.uint32)
    for start in word_starts:
        found[start] = 1
    for document in range(len(text_bounds) - 1):
        first, last = word_bounds[document], word_bounds[document + 1]
        word = first - 1
        for at in range(np.uint64(text_bounds[document]), np.uint64(text_bounds[document + 1])):
            word += found[at]
            found[at] = max(word, first) if last > first else len(word_starts)
    return found


@kernel
def gather[Number: np.number[Any]](
    values: NDArray[Number], indices: NDArray[Any]
) -> NDArray[Number]:
    """`values[indices]`, without numpy's widening and checking of the indices."""
    gathered = np.empty(len(indices), values.dtype)
    for i in range(len(indices)):
        gathered[i] = values[indices[i]]
    return gathered


@kernel
def apply_spread(
    counts: F32,
    lasts: U32,
    words: U32,
    word_bounds: I64,
    offsets: I64,
    diameter: float,
    first_location: float,
    deviation: float,
) -> None:
    """Scale counts by each term's diameter, first location and deviation in its document.

    Occurrence i stands at `words[i]`, and its term last occurs at `lasts[i]`. The counts are
    in the order of those last occurrences.
    """
    places, first = np.empty(len(lasts), np.float32), np.empty(len(lasts), np.float32)
    seen, total = np.zeros(len(lasts), np.float32), np.zeros(len(lasts), np.float32)
    distance = np.zeros(len(lasts), np.float32)
    for document in range(len(offsets)):
        start = word_bounds[document]
        length = max(word_bounds[document + 1] - start, 1)
        for i in range(offsets[document, 0], offsets[document, -1]):
            places[i] = min((words[i] - start) / length, 1)
    for i in range(len(lasts) - 1, -1, -1):
        if lasts[i] != UNKNOWN:
            first[lasts[i]] = places[i]
            seen[lasts[i]] += 1
            total[lasts[i]] += places[i]
    entry = 0
    for i, last in enumerate(lasts):
        if last != UNKNOWN:
            distance[last] += abs(places[i] - total[last] / seen[last])
        if last == i:
            evenness = max(0.0, 1 - abs(distance[i] / seen[i] - 0.25) / 0.25)
            counts[entry] *= (
                (1 + diameter * (places[i] - first[i]))
                * (1 + first_location * (0.5 - first[i]))
                * (1 + deviation * evenness)
            )
            entry += 1
