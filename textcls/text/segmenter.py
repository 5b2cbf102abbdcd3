"""Cut normalised text into words.

Han runs take their most probable route through the lexicon, as in jieba without its HMM.
A run of letters and digits is one word, and so is a symbol. Fixed entries (`A股`, `C++`)
are taken first, leftmost and longest, where they do not split a run of letters.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from textcls.kernels.arrays import F64, I32, I64, U8, U16, U32, Bool
from textcls.kernels.compiling import kernel
from textcls.kernels.lanes import AHEAD, choose, larger, prefetch
from textcls.kernels.positions import count_set, positions
from textcls.text.lexicon import BASE, IMPOSSIBLE, MAX_WORD_LENGTH, PARENT, SENSE, Lexicon
from textcls.text.normaliser import END, HAN, LETTER, MARK, SPACE, SYMBOL, Normaliser, Text

# Matches up to this length are tabled for every position; the rare longer ones are walked.
_TABLED = 4
_LAST_RESORT = -1e9
_BLOCK = 256
# Flags of a position.
_STARTS_LONG, _STARTS_FIXED, _INSIDE_FIXED, _UNLISTED = 1, 2, 4, 8
# The least score of a route from each kind of character. Only Han runs are scored.
_FLOORS = np.array([IMPOSSIBLE / 2 if kind == HAN else 0 for kind in range(END + 1)])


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
    if count_set(kinds == HAN, 0, len(kinds)):
        senses, flags, lengths = _match(spelling, kinds, nodes, first_fixed)
        _route(spelling, kinds, nodes, logs, log_unknown, senses, flags, lengths)
    else:
        lengths = _fixed_lengths(spelling, kinds, nodes, first_fixed)
    opens, closes = _follow(kinds, lengths)
    starts = positions(opens)
    word_offsets = np.zeros(len(offsets), np.int64)
    for string in range(len(offsets) - 1):
        word_offsets[string + 1] = word_offsets[string] + count_set(
            opens, offsets[string], offsets[string + 1]
        )
    return starts, positions(closes), word_offsets


@kernel
def _joined(kinds: U8, at: int) -> bool:
    """Say whether the character at `at` and the next are in one run of letters."""
    here, after = kinds[np.uint64(at)], kinds[np.uint64(at + 1)]
    return bool(((here == LETTER) | (here == MARK)) & ((after == LETTER) | (after == MARK)))


@kernel
def _fixed_lengths(spelling: U16, kinds: U8, nodes: I32, first_fixed: int) -> U8:
    """Without Han there is no route to find, and few positions can start an entry."""
    lengths, opens = np.ones(len(kinds), np.uint8), np.ones(len(kinds), np.bool_)
    for i in range(len(kinds) - 1):
        opens[i + 1] = ~_joined(kinds, i) & (kinds[i + 1] != SPACE)
    for start in positions(opens[:-1]):
        node = np.int64(spelling[start])
        for depth in range(1, MAX_WORD_LENGTH):
            child = np.int64(nodes[node, BASE] + spelling[start + depth])
            if nodes[child, PARENT] != node:
                break
            if nodes[child, SENSE] >= first_fixed and not _joined(kinds, start + depth):
                lengths[start] = depth + 1
            node = child
    return lengths


@kernel
def _match(spelling: U16, kinds: U8, nodes: I32, first_fixed: int) -> tuple[I32, U8, U8]:
    """Find the words that start at each position.

    All positions advance one letter at a time, so that no branch depends on the text.
    Unsigned indices spare numba's test for negative ones.
    """
    size = len(spelling)
    senses = np.empty((_TABLED, size), np.int32)
    flags, lengths = np.empty(size, np.uint8), np.empty(size, np.uint8)
    if not size:
        return senses, flags, lengths
    reached, children = np.empty(size, np.uint32), np.zeros(size, np.uint32)
    singles = senses[0]
    for i in range(size - 1):
        letter = spelling[i]
        reached[i], singles[i] = letter, nodes[letter, SENSE]
        children[i] = nodes[letter, BASE] + spelling[i + 1]
    reached[-1] = singles[-1] = 0
    for i in range(size):
        unlisted = (kinds[i] == HAN) & ((singles[i] == 0) | (singles[i] >= first_fixed))
        flags[i] = _UNLISTED * unlisted
    deeper = senses[2:].reshape(-1)
    for i in range(len(deeper)):
        deeper[i] = 0

    starts, found, marked = np.arange(size, dtype=np.uint32), senses[1], np.empty(size, np.bool_)
    for depth in range(1, MAX_WORD_LENGTH):
        _descend(nodes, reached, children, found)
        lowest = first_fixed if depth == 1 else 1
        for i in range(len(found)):
            marked[i] = found[i] >= lowest
        for i in positions(marked[: len(found)]):
            start, sense = starts[i], found[i]
            if depth < _TABLED:
                senses[depth, start] = sense
            else:
                flags[start] |= _STARTS_LONG
            if sense >= first_fixed and not (
                _joined(kinds, start + depth) or (start and _joined(kinds, start - 1))
            ):
                flags[start] |= _STARTS_FIXED
                lengths[start] = depth + 1
        for i in range(len(found)):
            marked[i] = children[i] != 0
        alive = positions(marked[: len(found)])
        if not len(alive):
            break
        for j in range(len(alive)):
            i = alive[j]
            start = starts[j] = starts[i]
            reached[j] = reached[i]
            children[j] = children[i] + spelling[np.uint32(start + depth + 1)]
        found = np.empty(len(alive), np.int32)

    for i in range(size):
        marked[i] = flags[i] & _STARTS_FIXED != 0
    for start in positions(marked):
        if flags[start] & _STARTS_FIXED:
            flags[start + 1 : start + lengths[start]] = _INSIDE_FIXED
    return senses, flags, lengths


@kernel
def _descend(nodes: I32, reached: U32, children: U32, found: I32) -> None:
    """Step to each child. Leave its sense and its base, or zeros if there is no such child."""
    last = len(found) - 1
    for i in range(len(found)):
        coming = 3 * children[np.uint64(min(i + AHEAD, last))]
        prefetch(nodes, coming)
        prefetch(nodes, coming + 2)  # a node may lie across two cache lines
        node = children[i]
        is_child = -np.int32(nodes[node, PARENT] == reached[i])
        reached[i], children[i] = node, nodes[node, BASE] & is_child
        found[i] = nodes[node, SENSE] & is_child


@kernel
def _route(
    spelling: U16,
    kinds: U8,
    nodes: I32,
    logs: F64,
    log_unknown: float,
    senses: I32,
    flags: U8,
    lengths: U8,
) -> None:
    """Set the length of the best word at each position, working back from the end."""
    routes = np.empty(len(spelling))
    after1 = after2 = after3 = after4 = 0.0
    for back in range(len(spelling) - 1, -1, -1):
        at = np.uint64(back)
        one, two = np.uint32(senses[0, at]), np.uint32(senses[1, at])
        three, four = np.uint32(senses[2, at]), np.uint32(senses[3, at])
        by_four = logs[four] + after4
        by_three = larger(by_four, logs[three] + after3)
        by_two = larger(by_three, logs[two] + after2)
        flag, single = flags[at], logs[one]
        if flag & _UNLISTED:
            # jieba lets an unlisted character stand alone only where no word starts.
            single = _LAST_RESORT if two or three or four or flag != _UNLISTED else log_unknown
        best = larger(larger(by_two, _FLOORS[kinds[at]]), single + after1)
        # A tie goes to the longer word.
        length = 1 + (by_two == best) + (by_three == best) + (by_four == best)
        if flag:
            if flag & _INSIDE_FIXED:
                best = IMPOSSIBLE
            elif flag & _STARTS_FIXED:
                best, length = 0.0, lengths[at]
            elif flag & _STARTS_LONG and kinds[at] == HAN:
                best, length = _longer(spelling, nodes, logs, routes, back, best, length)
        routes[at], lengths[at] = best, length
        after1, after2, after3, after4 = best, after1, after2, after3


@kernel
def _follow(kinds: U8, lengths: U8) -> tuple[Bool, Bool]:
    """Walk the route, and flag where words open and close."""
    size = len(kinds)
    cuts, stop = np.ones(size + 1, np.bool_), 0
    for first in range(0, size, _BLOCK):
        last, longest = min(first + _BLOCK, size), 0
        for i in range(np.uint64(first), np.uint64(last)):
            longest = max(longest, lengths[i])
        if longest == 1 and stop == first:  # each step waits for the last, so skip what we can
            stop = last
            continue
        for i in range(first, last):
            cuts[i] = stop == i
            stop = choose(stop == i, i + lengths[i], stop)
    in_word = np.zeros(size + 1, np.bool_)  # of the character before each position
    for i in range(size):
        in_word[i + 1] = (kinds[i] <= SYMBOL) | ~(cuts[i] & cuts[i + 1])
    for i in range(size - 1):
        cuts[i + 1] &= ~_joined(kinds, i)
    opens, closes = np.empty(size, np.bool_), np.empty(size, np.bool_)
    for i in range(size):
        opens[i], closes[i] = cuts[i] & in_word[i + 1], cuts[i] & in_word[i]
    return opens, closes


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
