"""Terms as people read them."""

import numpy as np

from textcls.features.extractor import Extractor
from textcls.features.vocabulary import Vocabulary
from textcls.kernels.arrays import I32, I64
from textcls.kernels.compiling import kernel

_UNNAMED = -2


class TermNames:
    """Spells a term when it is first asked for, since most never are. Threads may share it."""

    def __init__(self, vocabulary: Vocabulary, extractor: Extractor) -> None:
        self._vocabulary, self._extractor = vocabulary, extractor
        self._first_with: dict[str, int] = {}
        # For each term, the one that had its name first. The last place serves padding, as -1.
        self._namesakes = np.full(len(vocabulary) + 1, _UNNAMED, np.int32)
        self._namesakes[-1] = -1
        self._names = np.empty(len(vocabulary) + 1, object)

    def spell(self, term: int) -> str:
        source = int(self._vocabulary.sources[term])
        return self._extractor.name(source, self._vocabulary.spell(term))

    def distinct(self, terms: I32, most: int) -> list[list[str]]:
        """List the first `most` different names in each row of terms, which -1 may pad."""
        for term in set(terms[self._namesakes.take(terms) == _UNNAMED].tolist()):
            self._names[term] = name = self.spell(term)
            self._namesakes[term] = self._first_with.setdefault(name, term)
        kept, counts = _first_distinct(self._namesakes.take(terms), most)
        names: list[list[str]] = self._names.take(kept).tolist()
        for row in np.flatnonzero(counts < most).tolist():
            del names[row][counts[row] :]
        return names


@kernel
def _first_distinct(terms: I32, most: int) -> tuple[I32, I64]:
    kept, counts = np.full((len(terms), most), -1, np.int32), np.empty(len(terms), np.int64)
    for row in range(len(terms)):
        count = 0
        for column in range(terms.shape[1]):
            term, is_new = terms[row, column], True
            for earlier in range(most):
                is_new &= kept[row, earlier] != term
            if is_new and count < most:
                kept[row, count] = term
                count += 1
        counts[row] = count
    return kept, counts
