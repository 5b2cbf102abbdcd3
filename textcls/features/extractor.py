"""The one path from documents to term counts, for training and serving alike."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from textcls.config import Config
from textcls.features import factors
from textcls.features.rows import TermRows
from textcls.features.views import (
    CLASSES,
    NO_MEANINGS,
    TAGS,
    WORDS,
    ZONE,
    Occurrences,
    find_occurrences,
    hash_strings,
    sources_of,
)
from textcls.features.vocabulary import UNKNOWN
from textcls.kernels.arrays import F32, I64, U32
from textcls.kernels.compiling import kernel
from textcls.kernels.lanes import AHEAD, prefetch
from textcls.kernels.packing import content_hash
from textcls.kernels.positions import count_set, positions
from textcls.text.batch import Chunk
from textcls.text.lexicon import Lexicon
from textcls.text.normaliser import Normaliser, Text
from textcls.text.segmenter import Words, segment, senses_of, spell
from textcls.text.structure import places

_NO_AMOUNTS = np.empty(0, np.float32)


class Reading(NamedTuple):
    """A chunk with its terms found, but not yet numbered."""

    text: Text
    words: Words
    documents: I64
    found: Occurrences
    weights: F32 | None  # of each word


class Extractor:
    def __init__(self, config: Config, normaliser: Normaliser, lexicon: Lexicon) -> None:
        self._normaliser, self._lexicon = normaliser, lexicon
        meanings = lexicon.meanings
        self.sources = sources_of(config.terms, any(m.word_class for m in meanings))
        self._edge_words = config.terms.edge_words
        self._spread = factors.spread_strengths(config.factors)
        self._place_weights = factors.place_weights(config.factors)
        self._sense_weights = factors.sense_weights(
            config.factors, config.dictionaries.only, meanings
        )
        self._meanings = None
        if {TAGS, CLASSES} & set(self.sources % ZONE) or any(m.synonym for m in meanings):
            names = [name for m in meanings for name in (m.synonym, m.tag, m.word_class)]
            distinct, places_in = np.unique(names, return_inverse=True)
            self._meanings = hash_strings(distinct.tolist())[places_in].reshape(-1, 3)

    @cached_property
    def segments_like(self) -> str:
        """Equal for extractors that split any text into the same words."""
        return content_hash((self._normaliser, self._lexicon))

    @cached_property
    def reads_like(self) -> str:
        """Equal for extractors that also find the same terms there, with the same weights."""
        weights = self._place_weights, self._sense_weights
        return content_hash((self.segments_like, self.sources, self._edge_words, *weights))

    def read(self, chunk: Chunk) -> Reading:
        text = self._normaliser(chunk.strings, chunk.lengths)
        return self.read_words(chunk, text, segment(self._lexicon, text))

    def read_words(self, chunk: Chunk, text: Text, words: Words) -> Reading:
        """Read a chunk that is already segmented."""
        meanings, weights = NO_MEANINGS, None
        if self._meanings is not None or self._sense_weights is not None:
            senses = senses_of(self._lexicon, text, words)
            if self._meanings is not None:
                meanings = senses, self._meanings
            if self._sense_weights is not None:
                weights = factors.gather(self._sense_weights, senses)
        if self._place_weights is not None:
            word_places = places(text, words, chunk.roles, chunk.offsets)
            by_place = factors.gather(self._place_weights, word_places)
            weights = by_place if weights is None else weights * by_place
        found = find_occurrences(
            text, words, chunk.offsets, self.sources, self._edge_words, meanings
        )
        return Reading(text, words, chunk.offsets, found, weights)

    def count(self, reading: Reading, ids: U32, terms: int) -> TermRows:
        """Add up occurrences, given the id of each; `terms` bounds the ids. Overwrites `ids`."""
        found, weights = reading.found, reading.weights
        scratch = np.empty(terms + 1, np.uint32)
        if weights is None and not any(self._spread):
            return TermRows(*_count(ids, _NO_AMOUNTS, found.offsets, scratch))
        bounds, owners, amounts = _amounts(reading)
        rows = TermRows(*_count(ids, amounts, found.offsets, scratch))
        if any(self._spread):
            factors.apply_spread(rows.counts, ids, owners, bounds, found.offsets, *self._spread)
        return rows

    def count_words(self, reading: Reading, ids: U32, terms: int) -> TermRows:
        """Count the words that the factors keep, each occurrence as 1."""
        kept = _NO_AMOUNTS if reading.weights is None else np.sign(_amounts(reading)[2])
        bounds = np.ascontiguousarray(reading.found.offsets[:, :2])
        return TermRows(*_count(ids.copy(), kept, bounds, np.empty(terms + 1, np.uint32)))

    def word_names(self, text: Text, words: Words) -> list[str]:
        """Spell each word, or the synonym that it counts as."""
        names, meanings = spell(text, words), self._lexicon.meanings
        if self._meanings is None:
            return names
        senses = senses_of(self._lexicon, text, words).tolist()
        return [meanings[sense].synonym or name for sense, name in zip(senses, names, strict=True)]

    def name(self, source: int, spelling: str) -> str:
        """Name a term, given the text in which it was first seen."""
        view = source % ZONE
        if view not in (WORDS, TAGS, CLASSES) or self._meanings is None:
            return spelling.replace("\0", " ").strip()
        text = self._normaliser([spelling])
        whole = Words(np.zeros(1, np.uint32), np.array([len(text.codes) - 1], np.uint32), text[2])
        meaning = self._lexicon.meanings[senses_of(self._lexicon, text, whole)[0]]
        if view == WORDS:
            return meaning.synonym or spelling
        return f"[tag {meaning.tag or 'none'}]" if view == TAGS else f"[{meaning.word_class}]"


def read_together(extractors: Sequence[Extractor], chunk: Chunk) -> list[Reading]:
    """Return each extractor's reading, doing once what several would do alike."""
    if len(extractors) == 1:  # spares it the hashing of its lexicon
        return [extractors[0].read(chunk)]
    segmented: dict[str, Reading] = {}
    readings: dict[str, Reading] = {}
    for extractor in extractors:
        if (key := extractor.reads_like) not in readings:
            if other := segmented.get(extractor.segments_like):
                readings[key] = extractor.read_words(chunk, other.text, other.words)
            else:
                readings[key] = segmented[extractor.segments_like] = extractor.read(chunk)
    return [readings[extractor.reads_like] for extractor in extractors]


def _amounts(reading: Reading) -> tuple[I64, U32, F32]:
    """Return the bounds of each document's words, and each occurrence's word and weight."""
    text, words, documents, found, weights = reading
    bounds = words.offsets[documents]
    by_character = factors.owners(words.starts, bounds, text.offsets[documents])
    owners = factors.gather(by_character, found.starts)
    if weights is None:
        return bounds, owners, _NO_AMOUNTS
    return bounds, owners, factors.gather(np.append(weights, np.float32(1)), owners)


@kernel
def _count(ids: U32, amounts: F32, bounds: I64, scratch: U32) -> tuple[I64, U32, F32, F32, F32]:
    """Return the parts of `TermRows`, and replace each id by where its term last occurs.

    `scratch` has a place for each term and one more, and need not be cleared. Several plain
    loops run faster than one whose stores wait on its loads.
    """
    documents, spare, size = len(bounds), np.uint32(len(scratch) - 1), len(ids)
    terms, weighted = np.empty(size + AHEAD, np.uint32), len(amounts) > 0
    is_known, is_last, is_repeated = np.empty((3, size), np.bool_)
    for i in range(size):
        terms[i] = min(ids[i], spare)
    for i in range(len(amounts)):
        terms[i] = terms[i] if amounts[i] else spare
    terms[size:] = spare
    for i in range(size):
        is_known[i], ids[i] = terms[i] != spare, UNKNOWN
    for document in range(documents):
        occurrences = range(np.uint64(bounds[document, 0]), np.uint64(bounds[document, -1]))
        for i in occurrences:
            prefetch(scratch, terms[i + np.uint64(AHEAD)])
            scratch[terms[i]] = i
        scratch[spare] = UNKNOWN
        for i in occurrences:
            ids[i] = scratch[terms[i]]

    counts = amounts.copy() if weighted else np.ones(size, np.float32)
    for i in range(size):
        is_last[i] = ids[i] == np.uint32(i)
    for i in range(size):
        is_repeated[i] = (ids[i] != np.uint32(i)) & (ids[i] != UNKNOWN)
    for i in positions(is_repeated):
        counts[ids[i]] += counts[i]

    offsets, is_kept = np.zeros(documents + 1, np.int64), amounts > 0
    words, known = np.empty(documents, np.float32), np.empty(documents, np.float32)
    for document in range(documents):
        start, words_end, end = bounds[document, 0], bounds[document, 1], bounds[document, -1]
        all_words = count_set(is_kept, start, words_end) if weighted else words_end - start
        words[document] = all_words
        known[document] = count_set(is_known, start, words_end) / max(all_words, 1)
        offsets[document + 1] = offsets[document] + count_set(is_last, start, end)
    lasts = positions(is_last)
    return offsets, factors.gather(terms, lasts), factors.gather(counts, lasts), words, known
