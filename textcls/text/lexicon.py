"""The segmenter's dictionary, as a double-array trie."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from textcls.errors import InputError
from textcls.kernels.arrays import F64, I32, I64, U16, U32, are_indices, offsets_of, require
from textcls.kernels.compiling import kernel
from textcls.text.normaliser import CODE_POINTS, to_codes

MAX_WORD_LENGTH = 64
# Columns of `nodes`. The child of node n by letter c is node BASE[n] + c, if its PARENT is n.
PARENT, BASE, SENSE = range(3)
IMPOSSIBLE = -1e18


class Meaning(NamedTuple):
    """What the dictionaries say of a word."""

    tag: str = ""
    synonym: str = ""  # the word that it counts as
    word_class: str = ""
    from_user: bool = False


class Entry(NamedTuple):
    """A `fixed` word is taken wherever it stands; the others compete by frequency."""

    fixed: bool
    frequency: int
    meaning: Meaning


@dataclass(frozen=True)
class Lexicon:
    """Words with equal entries share a sense; sense 0 marks a node that is no word."""

    letters: U32  # letter i + 1, which is also its node, stands for this code point
    nodes: I32
    log_probabilities: F64  # by sense
    meanings: tuple[Meaning, ...]  # by sense
    first_fixed: int  # senses from here on are fixed
    log_unknown: float

    def __post_init__(self) -> None:
        nodes, senses = self.nodes, len(self.log_probabilities)
        require(are_indices(self.letters, CODE_POINTS) and len(self.letters) < 1 << 16, "alphabet")
        require(
            nodes.ndim == 2
            and nodes.shape[1] == 3
            and len(nodes) > len(self.letters)
            and self.letters.all()
            and nodes[:, BASE:].min() >= 0
            and nodes[:, BASE].max() < len(nodes) - len(self.letters)
            and nodes[:, SENSE].max() < senses == len(self.meanings)
            and nodes[0, BASE] == nodes[0, SENSE] == 0
            and nodes[:, PARENT].all()
            # No match may run on through letter 0, which closes every string.
            and (nodes[nodes[:, BASE], PARENT] != np.arange(len(nodes))).all()
            and self.log_probabilities.ndim == 1
            and self.log_probabilities[0] == IMPOSSIBLE
            and (self.log_probabilities <= 0).all()
            and -100 < self.log_unknown <= 0
            and 0 < self.first_fixed <= senses,
            "lexicon",
        )

    @cached_property
    def alphabet(self) -> U16:
        """The letter of each code point; 0 for those in no word."""
        return _alphabet(self.letters)


def build_lexicon(entries: Mapping[str, Entry], total: int) -> Lexicon:
    """Compile words; a word's probability is its frequency over `total`."""
    words = sorted(entries)
    senses = sorted(set(entries.values()))
    numbers = {entry: number for number, entry in enumerate(senses, 1)}
    codes = to_codes("".join(words))
    # Common letters get low numbers, which packs a node's children closely.
    letters, uses = np.unique(codes, return_counts=True)
    letters = letters[np.argsort(-uses, kind="stable")]
    if len(letters) >= 1 << 16:
        raise InputError("the dictionaries use more than 65,535 different characters")
    parents, labels, word_nodes = _link(_alphabet(letters)[codes], np.array([*map(len, words)]))
    places, bases = _place(parents, labels, len(letters))

    nodes = np.zeros((bases.max() + len(letters) + 1, 3), np.int32)
    nodes[:, PARENT] = -1
    deep = parents > 0
    nodes[places[deep], PARENT] = places[parents[deep]]
    nodes[places, BASE] = bases
    nodes[places[word_nodes], SENSE] = [numbers[entries[word]] for word in words]
    # The same operations as jieba's, so that ties break as they do there.
    logs = [IMPOSSIBLE if e.fixed else math.log(e.frequency) - math.log(total) for e in senses]
    return Lexicon(
        letters,
        nodes,
        np.array([IMPOSSIBLE, *logs]),
        (Meaning(), *(entry.meaning for entry in senses)),
        1 + sum(not entry.fixed for entry in senses),
        -math.log(total),
    )


def _alphabet(letters: U32) -> U16:
    alphabet = np.zeros(CODE_POINTS, np.uint16)
    alphabet[letters] = np.arange(1, len(letters) + 1)
    return alphabet


@kernel
def _link(spelling: U16, lengths: I64) -> tuple[I64, I64, I64]:
    """Make a trie of sorted words: each node's parent and letter, and each word's node."""
    parents, labels = np.zeros(len(spelling) + 1, np.int64), np.zeros(len(spelling) + 1, np.int64)
    word_nodes = np.empty(len(lengths), np.int64)
    path = np.zeros(lengths.max() + 1, np.int64)
    count, start = 1, 0
    for word in range(len(lengths)):
        for depth in range(lengths[word]):
            node, letter = path[depth + 1], spelling[start + depth]
            if parents[node] != path[depth] or labels[node] != letter:
                parents[count], labels[count], path[depth + 1] = path[depth], letter, count
                count += 1
        word_nodes[word] = path[lengths[word]]
        start += lengths[word]
    return parents[:count], labels[:count], word_nodes


def _place(parents: I64, labels: I64, letters: int) -> tuple[I64, I64]:
    """Give each node a place in the array, and a base at which its children fit."""
    children = np.argsort(parents[1:], kind="stable") + 1
    counts = np.bincount(parents[1:], minlength=len(parents))
    widest_first = np.argsort(-counts[1:], kind="stable") + 1
    offsets = offsets_of(counts)
    bases = _first_fit(widest_first, offsets, labels[children], letters)
    return bases[parents] + labels, bases


@kernel
def _first_fit(order: I64, offsets: I64, labels: I64, letters: int) -> I64:
    bases = np.zeros(len(offsets) - 1, np.int64)
    taken = np.zeros(4 * letters + 4, np.bool_)
    taken[: letters + 1] = True
    width = cursor = 0
    for node in order:
        family = labels[offsets[node] : offsets[node + 1]]
        if len(family) == 0:
            break
        # Where one family did not fit, another of about its size seldom will.
        if len(family) < width * 0.8 or width == 0:
            width, cursor = len(family), letters + 1
        while True:
            if cursor + letters >= len(taken):
                taken = np.concatenate((taken, np.zeros(len(taken), np.bool_)))
            base, fitted = cursor - family[0], 0
            while fitted < len(family) and not taken[base + family[fitted]]:
                fitted += 1
            if fitted == len(family):
                break
            cursor += 1
        bases[node] = base
        for label in family:
            taken[base + label] = True
    return bases
