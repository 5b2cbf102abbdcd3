"""Cut normalised text into words.

Han runs take their most probable route through the lexicon, as in jieba without its HMM.
A run of letters and digits is one word, and so is a symbol. Fixed entries (`A股`, `C++`)
are taken first, leftmost and longest, where they do not split a run of letters.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from textcls.arrays import F64, I32, I64, U8, U16, U32, kernel
from textcls.lanes import AHEAD, prefetch
from textcls.text.lexicon import BASE, IMPOSSIBLE, MAX_WORD_LENGTH, PARENT, SENSE, Lexicon
from textcls.text.normaliser import END, HAN, LETTER, MARK, SYMBOL, Normaliser, Text

# Matches up to this length are tabled for every position; the rare longer ones are walked.
_TABLED = 4
_LAST_RESORT = -1e9
# Flags of a position.
_STARTS_LONG, _STARTS_FIXED, _INSIDE_FIXED = 1, 2, 4


class Words(NamedTuple):
    """Spans of a `Text`. String `s` has the words from `offsets[s]` to `offsets[s + 1]`."""

    starts: U32
    ends: U32
    offsets: I64


def segment(lexicon: Lexicon, text: Text) -> Words:
    return Words(
        *_segment(
            *text,
            lexicon.alphabet,
            lexicon.nodes,
            lexicon.log_probabilities,
            lexicon.first_fixed,
            lexicon.log_unknown,
        )
    )


def cut(normaliser: Normaliser, lexicon: Lexicon, strings: Sequence[str]) -> list[list[str]]:
    """Return the words of each string, as strings. Slow: for inspection, not for serving."""
    text = normaliser(strings)
    words = segment(lexicon, text)
    spelled = spell(text, words)
    return [spelled[first:last] for first, last in pairwise(words.offsets.tolist())]


def spell(text: Text, words: Words) -> list[str]:
    whole = text.span(0, len(text.codes))
    return [whole[a:b] for a, b in zip(words.starts.tolist(), words.ends.tolist(), strict=True)]


def senses_of(lexicon: Lexicon, text: Text, words: Words) -> I32:
    """Look each word up in the lexicon; 0 where it is not there."""
    return _look_up(text.codes, words.starts, words.ends, lexicon.alphabet, lexicon.nodes)


@kernel
def _segment(
    codes: U32,
    kinds: U8,
    offsets: I64,
    alphabet: U16,
    nodes: I32,
    logs: F64,
    first_fixed: int,
    log_unknown: float,
) -> tuple[U32, U32, I64]:
    spelling = np.empty(len(codes), np.uint16)
    for i in range(len(codes)):
        spelling[i] = alphabet[codes[i]]
    senses, flags, lengths = _match(spelling, kinds, nodes, first_fixed)
    _route(spelling, kinds, nodes, logs, log_unknown, senses, flags, lengths)

    starts, ends = np.empty(len(codes), np.uint32), np.empty(len(codes), np.uint32)
    word_offsets = np.zeros(len(offsets), np.int64)
    n = np.uint64(0)
    for string in range(len(offsets) - 1):
        at, stop = np.uint64(offsets[string]), np.uint64(offsets[string + 1] - 1)
        while at < stop:
            end = at + lengths[at]
            starts[n], ends[n] = at, end
            n += np.uint64((kinds[at] <= SYMBOL) | (flags[at] & _STARTS_FIXED != 0))
            at = end
        word_offsets[string + 1] = n
    return starts[:n], ends[:n], word_offsets


@kernel
def _joined(kinds: U8, at: int) -> bool:
    """Say whether the character at `at` and the next are in one run of letters."""
    here, after = kinds[at], kinds[at + 1]
    return bool(((here == LETTER) | (here == MARK)) & ((after == LETTER) | (after == MARK)))


@kernel
def _match(spelling: U16, kinds: U8, nodes: I32, first_fixed: int) -> tuple[I32, U8, U32]:
    """Find the words that start at each position.

    All positions advance one letter at a time, so that no branch depends on the text. The
    trie is read in a loop of its own: a store whose address waits for a cache miss would
    stall the loads behind it. Unsigned indices spare numba's test for negative ones.
    """
    size = len(spelling)
    senses = np.zeros((_TABLED, size), np.int32)
    flags, lengths = np.zeros(size, np.uint8), np.empty(size, np.uint32)
    starts, reached = np.arange(size, dtype=np.uint32), spelling.astype(np.uint32)
    bases, found = np.empty(size, np.uint32), np.empty(size, np.int32)
    for i in range(size):
        bases[i], senses[0, i] = nodes[spelling[i], BASE], nodes[spelling[i], SENSE]

    alive, any_fixed = size, False
    for depth in range(1, MAX_WORD_LENGTH):
        kept = np.uint64(0)
        for i in range(alive):
            start, node, base = starts[i], reached[i], bases[i]
            starts[kept], reached[kept], bases[kept] = start, node, base
            kept += np.uint64(base != 0)
        alive = int(np.int64(kept))
        if not alive:
            break
        for i in range(alive):
            bases[i] += spelling[np.uint32(starts[i] + depth)]
        for i in range(alive):
            prefetch(nodes, 3 * bases[min(i + AHEAD, alive - 1)])
            node = bases[i]
            is_child = np.int32(nodes[node, PARENT] == reached[i])
            reached[i], bases[i] = node, nodes[node, BASE] * is_child
            found[i] = nodes[node, SENSE] * is_child
        for i in range(alive):
            start, sense = starts[i], found[i]
            if depth < _TABLED:
                senses[depth, start] = sense
            elif sense:
                flags[start] |= _STARTS_LONG
            if sense >= first_fixed and not (
                _joined(kinds, start + depth) or (start and _joined(kinds, start - 1))
            ):
                flags[start] |= _STARTS_FIXED
                lengths[start], any_fixed = depth + 1, True

    if any_fixed:
        for i in range(size):
            if flags[i] & _STARTS_FIXED:
                flags[i + 1 : i + lengths[i]] = _INSIDE_FIXED
    return senses, flags, lengths


@kernel
def _route(
    spelling: U16,
    kinds: U8,
    nodes: I32,
    logs: F64,
    log_unknown: float,
    senses: I32,
    flags: U8,
    lengths: U32,
) -> None:
    """Set the length of the best word at each position, working back from the end."""
    routes = np.empty(len(spelling))
    after1 = after2 = after3 = after4 = 0.0
    length = 1
    for back in range(len(spelling) - 1, -1, -1):
        at = np.uint64(back)
        best = 0.0
        if kinds[at] == HAN:
            one, two = np.uint32(senses[0, at]), np.uint32(senses[1, at])
            three, four = np.uint32(senses[2, at]), np.uint32(senses[3, at])
            single = logs[one]
            if single == IMPOSSIBLE:
                # jieba lets an unlisted character stand alone only where no word starts.
                single = _LAST_RESORT if two | three | four | flags[at] else log_unknown
            # A tie goes to the longer word.
            best, length = logs[four] + after4, 4
            score = logs[three] + after3
            length, best = 3 if score > best else length, max(best, score)
            score = logs[two] + after2
            length, best = 2 if score > best else length, max(best, score)
            score = single + after1
            length, best = 1 if score > best else length, max(best, score)
            if best < IMPOSSIBLE / 2:
                length = 1
        else:
            length = length + 1 if kinds[at] != END and _joined(kinds, back) else 1
        if flags[at]:
            if flags[at] & _INSIDE_FIXED:
                best = IMPOSSIBLE
            elif flags[at] & _STARTS_FIXED:
                best, length = 0.0, lengths[at]
            elif kinds[at] == HAN:
                best, length = _longer(spelling, nodes, logs, routes, back, best, length)
        routes[at], lengths[at] = best, length
        after1, after2, after3, after4 = best, after1, after2, after3


@kernel
def _longer(
    spelling: U16, nodes: I32, logs: F64, routes: F64, start: int, best: float, length: int
) -> tuple[float, int]:
    parent = np.int64(spelling[start])
    for depth in range(1, MAX_WORD_LENGTH):
        node = nodes[parent, BASE] + spelling[start + depth]
        if nodes[node, PARENT] != parent:
            break
        score = logs[nodes[node, SENSE]] + routes[start + depth + 1]
        if depth >= _TABLED and score >= best:
            best, length = score, depth + 1
        parent = node
    return best, length


@kernel
def _look_up(codes: U32, starts: U32, ends: U32, alphabet: U16, nodes: I32) -> I32:
    senses = np.empty(len(starts), np.int32)
    for word in range(len(starts)):
        node = np.uint32(alphabet[codes[starts[word]]])
        for at in range(starts[word] + 1, ends[word]):
            child = np.uint32(nodes[node, BASE] + alphabet[codes[at]])
            node = child if nodes[child, PARENT] == node else np.uint32(0)
        senses[word] = nodes[node, SENSE]
    return senses
