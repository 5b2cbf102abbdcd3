"""Documents as term vectors, before weighting."""

from dataclasses import dataclass

from textcls.arrays import F32, I64, U32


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
