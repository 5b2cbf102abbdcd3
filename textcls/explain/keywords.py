"""A document's keywords: what it is about, whatever its label."""

import math
from collections.abc import Iterator
from itertools import pairwise
from operator import itemgetter
from weakref import WeakKeyDictionary

import numpy as np

from textcls.config import Config, Factors, Terms
from textcls.features.extractor import Extractor, Reading
from textcls.features.views import LONGEST_SPAN, WORDS
from textcls.features.vocabulary import UNKNOWN, VocabularyBuilder
from textcls.kernels.arrays import F32, F64, I64
from textcls.model.fitted import Model
from textcls.text.batch import Chunk

Weighted = list[tuple[str, float]]

_RULES = Config(
    terms=Terms(body=("words",)),
    factors=Factors(
        part_of_speech="nouns_verbs",
        title=3,
        heading=2,
        first_paragraph=1.5,
        first_sentence=1.5,
        summary=1.5,
        first_location=0.5,
        deviation=0.5,
    ),
)
# A word inside a longer keyword stays only if it weighs this many times as much.
_INSIDE_RATIO = 2.0
_TWO_CHARACTER_SHARE = 3 / 5
_LONGEST_REWARDED = 6
# Making one costs as much as explaining hundreds of headlines.
_EXTRACTORS: WeakKeyDictionary[Model, Extractor] = WeakKeyDictionary()


def keywords(model: Model, chunk: Chunk, read: Reading, idf: F32, count: int) -> Iterator[Weighted]:
    """Weigh nouns and verbs by place, IDF and length. Unknown words count as the rarest."""
    if model not in _EXTRACTORS:
        _EXTRACTORS[model] = Extractor(_RULES, model.normaliser, model.lexicon)
    extractor, builder = _EXTRACTORS[model], VocabularyBuilder()
    reading = extractor.read_words(chunk, read.text, read.words)
    ids = builder.add(reading.text.codes, reading.found, extractor.sources)
    if not builder.size:
        return ([] for _ in chunk.truncated)
    words, places = builder.finish(), np.empty(builder.size, np.int64)
    places[ids] = np.arange(len(ids))
    names = [name[:LONGEST_SPAN] for name in name_occurrences(extractor, reading, places)]
    terms = model.vocabulary.ids_of(words.keys)
    rarity = np.where(terms == UNKNOWN, idf.max(), idf.take(terms, mode="clip"))
    worth = _length_factors(names) * rarity * (words.sources == WORDS)

    rows = extractor.count(reading, ids, builder.size)
    kept = np.flatnonzero(worth[rows.ids])
    spellings = np.array(names, object)[rows.ids[kept]].tolist()
    weights = (np.log1p(rows.counts[kept], dtype=np.float64) * worth[rows.ids[kept]]).tolist()
    return (
        choose_keywords(list(zip(spellings[start:end], weights[start:end], strict=True)), count)
        for start, end in pairwise(np.searchsorted(kept, rows.offsets).tolist())
    )


def name_occurrences(extractor: Extractor, reading: Reading, places: I64) -> list[str]:
    """Name the words that some of a reading's occurrences span."""
    found = reading.found
    words = reading.words._replace(starts=found.starts[places], ends=found.ends[places])
    return extractor.word_names(reading.text, words)


def _length_factors(names: list[str]) -> F64:
    """0 for a single character or a number."""
    lengths = [1 if name.isdigit() else len(name) for name in names]
    factors: F64 = np.log(np.clip(lengths, 1, _LONGEST_REWARDED))
    return factors


def choose_keywords(candidates: Weighted, count: int) -> Weighted:
    """Drop words that a longer keyword covers, and allow 3 two-character words in 5.

    >>> choose_keywords([("银行", 3.0), ("人民银行", 2.0), ("利率", 1.0)], 5)
    [('人民银行', 2.0), ('利率', 1.0)]
    """
    ranked = sorted(candidates, key=itemgetter(1), reverse=True)
    leaders = ranked[:count]
    # One search of this string clears most words.
    covering = "\0".join([word for word, _ in leaders])
    chosen: Weighted = []
    short_left = math.ceil(count * _TWO_CHARACTER_SHARE)
    for rank, (word, weight) in enumerate(ranked):
        if len(chosen) == count:
            break
        if len(word) <= 2 and not short_left:
            continue
        covered = (
            not word.isascii()
            and covering.count(word) > (rank < count)
            and any(
                word in longer and word != longer and weight < _INSIDE_RATIO * other
                for longer, other in leaders
            )
        )
        if not covered:
            short_left -= len(word) == 2
            chosen.append((word, weight))
    return chosen
