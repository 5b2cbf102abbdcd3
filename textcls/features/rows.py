"""Documents as sparse term vectors, before and after weighting."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
lazy from scipy.sparse import csr_array

from textcls.kernels.arrays import F32, I32, I64, U32, are_indices, are_offsets, offsets_of, require
from textcls.kernels.compiling import kernel


@dataclass(frozen=True, slots=True)
class TermRows:
    """Document `d` has the distinct terms `ids[offsets[d]:offsets[d + 1]]`."""

    offsets: I64
    ids: U32
    counts: F32  # occurrences, after the factors that depend on place
    words: F32  # for each document, how many words it has
    known: F32  # and the share of them that are in the vocabulary

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def check(self, terms: int) -> None:
        require(
            are_offsets(self.offsets, len(self.ids))
            and are_indices(self.ids, terms)
            and self.counts.shape == self.ids.shape
            and self.words.shape == self.known.shape == (len(self),)
            and all((values >= 0).all() for values in (self.counts, self.words, self.known)),
            "term vectors",
        )

    def take(self, documents: I64, renumbering: I32) -> TermRows:
        """Pick documents, and give their terms new ids. Terms renumbered to -1 are dropped."""
        picked = _take(self.offsets, self.ids, self.counts, documents, renumbering)
        return TermRows(*picked, self.words[documents], self.known[documents])


def join_rows(parts: Sequence[TermRows]) -> TermRows:
    if len(parts) == 1:
        return parts[0]
    return TermRows(
        offsets_of(np.concatenate([np.diff(part.offsets) for part in parts])),
        np.concatenate([part.ids for part in parts]),
        np.concatenate([part.counts for part in parts]),
        np.concatenate([part.words for part in parts]),
        np.concatenate([part.known for part in parts]),
    )


def renumbering(kept: I64 | U32, terms: int) -> I32:
    """Number the `kept` terms from 0, and the others -1."""
    numbers = np.full(terms, -1, np.int32)
    numbers[kept] = np.arange(len(kept))
    return numbers


class Vectors(NamedTuple):
    """Weighted rows over `terms` columns: what base models read."""

    offsets: I64
    ids: U32
    values: F32
    terms: int

    @property
    def documents(self) -> int:
        return len(self.offsets) - 1

    def narrowed(self, numbers: I32, terms: int) -> Vectors:
        everything = np.arange(self.documents)
        return Vectors(*_take(self.offsets, self.ids, self.values, everything, numbers), terms)

    def take(self, documents: I64) -> Vectors:
        same = np.arange(self.terms, dtype=np.int32)
        return Vectors(*_take(self.offsets, self.ids, self.values, documents, same), self.terms)

    def csr(self) -> csr_array:
        """A copy for scikit-learn, which may sort it in place."""
        parts = self.values.copy(), self.ids.astype(np.int32), self.offsets.astype(np.int32)
        return csr_array(parts, shape=(self.documents, self.terms))


@kernel
def _take(
    offsets: I64, ids: U32, values: F32, documents: I64, numbers: I32
) -> tuple[I64, U32, F32]:
    size = 0
    for document in documents:
        size += offsets[document + 1] - offsets[document]
    new_offsets = np.zeros(len(documents) + 1, np.int64)
    new_ids, new_values = np.empty(size, np.uint32), np.empty(size, np.float32)
    n = np.uint64(0)
    for row, document in enumerate(documents):
        entries = range(np.uint64(offsets[document]), np.uint64(offsets[document + 1]))
        first = at = n
        for i in entries:
            new_ids[at] = numbers[ids[i]]
            at += np.uint64(1)
        for i in entries:
            number = new_ids[first + i - np.uint64(offsets[document])]
            new_ids[n], new_values[n] = number, values[i]
            n += np.uint64(np.int32(number) >= 0)
        new_offsets[row + 1] = n
    return new_offsets, new_ids[:n], new_values[:n]
