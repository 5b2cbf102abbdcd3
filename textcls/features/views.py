"""Turn words and characters into term keys.

A term is a 64-bit hash of a span of normalised text, of the view that found it, and of its
zone. These hashes are stored in model files, so they never change.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from textcls.config import Terms
from textcls.kernels.arrays import I32, I64, U8, U32, U64
from textcls.kernels.compiling import kernel
from textcls.text.normaliser import END, HAN, LETTER, PUNCTUATION, Text, to_codes
from textcls.text.segmenter import Words

VIEWS = (
    *("words", "pairs", "stems", "tags", "classes"),
    *("characters", "punctuation", "bigrams", "subwords"),
)
WORDS, PAIRS, STEMS, TAGS, CLASSES, CHARACTERS, MARKS, BIGRAMS, SUBWORDS = range(len(VIEWS))
BODY, LEAD, TAIL = range(3)
# A term's source is zone * ZONE + view.
ZONE = 16
LONGEST_SPAN = 128
_STEM_LETTERS, _SUBWORD_LETTERS = 5, 4

_BASE = np.uint64(0x9E3779B97F4A7C15)
_PAIR = np.uint64(0xD6E8FEB86659FD93)
_POWERS = np.array([pow(int(_BASE), n, 1 << 64) for n in range(LONGEST_SPAN + 1)], np.uint64)
_ONE = np.uint64(1)
NO_MEANINGS = np.empty(0, np.int32), np.empty((0, 3), np.uint64)


class Occurrences(NamedTuple):
    """Row `d` of `offsets` bounds document `d`'s occurrences from each source, in order."""

    keys: U64
    starts: U32
    ends: U32
    offsets: I64


def sources_of(terms: Terms, with_classes: bool) -> U8:
    """List a config's sources. The body's words come first."""
    body = (*terms.body, "classes") if with_classes else terms.body
    zones = enumerate((body, terms.lead, terms.tail))
    found = {zone * ZONE + VIEWS.index(view) for zone, views in zones for view in views}
    return np.array(sorted(found), np.uint8)


def hash_strings(strings: Sequence[str]) -> U64:
    """Hash as a span of text would be. The empty string gives 0."""
    return np.array([_prefixes(to_codes(s).copy())[-1] if s else 0 for s in strings], np.uint64)


def in_source(word_keys: U64, source: int) -> U64:
    """Return the keys that the body's words have where another source spans the same text."""
    return word_keys + np.uint64(source * int(_PAIR) % (1 << 64))


def find_occurrences(
    text: Text,
    words: Words,
    documents: I64,
    sources: U8,
    edge_words: int,
    meanings: tuple[I32, U64] = NO_MEANINGS,
) -> Occurrences:
    """`meanings` has each word's sense, and the hashes of each sense's synonym, tag and class."""
    return Occurrences(*_find(*text, *words, documents, sources, edge_words, *meanings))


@kernel
def _prefixes(codes: U32) -> U64:
    prefixes = np.empty(len(codes) + 1, np.uint64)
    value = prefixes[0] = np.uint64(0)
    # Two characters a step, so that half as many products wait for one another.
    for i in range(len(codes) - 1):
        prefixes[i + 2] = np.uint64(codes[i]) * _BASE + np.uint64(codes[i + 1])
    for pair in range(len(codes) // 2):
        i = 2 * pair
        prefixes[i + 1] = value * _BASE + np.uint64(codes[i])
        value = prefixes[i + 2] = value * _POWERS[2] + prefixes[i + 2]
    if len(codes) % 2:
        prefixes[-1] = value * _BASE + np.uint64(codes[-1])
    return prefixes


@kernel
def _span(prefixes: U64, start: np.uint64, end: np.uint64) -> np.uint64:
    length = min(np.uint64(end - start), np.uint64(LONGEST_SPAN))
    return np.uint64(prefixes[start + length] - prefixes[start] * _POWERS[length])


@kernel
def _find(
    codes: U32,
    kinds: U8,
    string_offsets: I64,
    word_starts: U32,
    word_ends: U32,
    word_offsets: I64,
    documents: I64,
    sources: U8,
    edge_words: int,
    senses: I32,
    meanings: U64,
) -> tuple[U64, U32, U32, I64]:
    prefixes = _prefixes(codes)
    hashes = np.empty(len(word_starts), np.uint64)
    for w in range(len(hashes)):
        hashes[w] = _span(prefixes, np.uint64(word_starts[w]), np.uint64(word_ends[w]))
    for w in range(len(senses)):
        hashes[w] = meanings[senses[w], 0] or hashes[w]

    size = 1
    for source in sources:
        size += len(hashes) if source % ZONE < CHARACTERS else len(codes)
    keys = np.empty(size, np.uint64)
    starts, ends = np.empty(size, np.uint32), np.empty(size, np.uint32)
    offsets = np.empty((len(documents) - 1, len(sources) + 1), np.int64)
    n = np.uint64(0)
    for d in range(len(documents) - 1):
        offsets[d, 0] = n
        for column in range(len(sources)):
            zone, view = sources[column] // ZONE, sources[column] % ZONE
            first, last = word_offsets[documents[d]], word_offsets[documents[d + 1]]
            start, end = string_offsets[documents[d]], string_offsets[documents[d + 1]] - 1
            if zone == LEAD and last - first > edge_words:
                last = first + edge_words
                end = word_starts[last]
            elif zone == TAIL and last - first > edge_words:
                first = last - edge_words
                start = word_starts[first]
            salt = np.uint64(sources[column] + 1) * _PAIR
            word_range = range(np.uint64(first), np.uint64(last))
            span = range(np.uint64(start), np.uint64(end))

            # Each loop writes every candidate, and keeps it by moving on: no branch to miss.
            if view == WORDS:
                for w in word_range:
                    keys[n], starts[n], ends[n] = hashes[w] + salt, word_starts[w], word_ends[w]
                    n += _ONE
            elif view == PAIRS:
                for w in range(first, last - 1):
                    keys[n] = hashes[w] * _PAIR + hashes[w + 1] + salt
                    starts[n], ends[n] = word_starts[w], word_ends[w + 1]
                    n += _ONE
            elif view == STEMS:
                for w in word_range:
                    at = np.uint64(word_starts[w])
                    stop = min(np.uint64(word_ends[w]), at + np.uint64(_STEM_LETTERS))
                    keys[n], starts[n], ends[n] = _span(prefixes, at, stop) + salt, at, stop
                    n += np.uint64((kinds[at] == LETTER) & (stop - at == _STEM_LETTERS))
            elif view in (TAGS, CLASSES):
                for w in word_range:
                    meaning = meanings[senses[w], 1 if view == TAGS else 2]
                    keys[n], starts[n], ends[n] = meaning + salt, word_starts[w], word_ends[w]
                    n += np.uint64((meaning != 0) | (view == TAGS))
            elif view in (CHARACTERS, MARKS):
                wanted = HAN if view == CHARACTERS else PUNCTUATION
                for i in span:
                    keys[n], starts[n], ends[n] = np.uint64(codes[i]) + salt, i, i + _ONE
                    n += np.uint64(kinds[i] == wanted)
            elif view == SUBWORDS:
                run = 0
                for i in span:
                    run = run + 1 if kinds[i] == LETTER else 0
                    if run >= _SUBWORD_LETTERS:
                        at, stop = i + _ONE - np.uint64(_SUBWORD_LETTERS), i + _ONE
                        keys[n], starts[n], ends[n] = _span(prefixes, at, stop) + salt, at, stop
                        n += _ONE
            else:  # bigrams of units: a run of letters is one unit, as is any other character
                before = unit = np.uint64(start)
                for i in span:
                    stop = i + _ONE
                    if (kinds[i] == LETTER) & (kinds[stop] == LETTER):
                        continue
                    keys[n], starts[n], ends[n] = _span(prefixes, before, stop) + salt, before, stop
                    n += np.uint64((before != unit) & (kinds[i] != END))
                    before, unit = stop if kinds[i] == END else unit, stop
            offsets[d, column + 1] = n
    return keys[:n], starts[:n], ends[:n], offsets
