"""A training set: its labels, its folds, and its terms under a config."""

import hashlib
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from textcls.config import Config
from textcls.documents import MAX_CLASSES, Document
from textcls.errors import InputError
from textcls.features.extractor import Extractor
from textcls.features.rows import TermRows, join_rows, renumbering
from textcls.features.statistics import tally
from textcls.features.views import PAIRS, WORDS, ZONE
from textcls.features.vocabulary import Vocabulary, VocabularyBuilder
from textcls.kernels.arrays import I64, U64
from textcls.text.batch import chunks
from textcls.text.lexicon import Lexicon
from textcls.text.normaliser import standard_normaliser

_FEW_EXAMPLES = 5
_SCATTER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Corpus:
    documents: Sequence[Document]
    labels: I64
    names: tuple[str, ...]
    fingerprints: U64  # equal for copies of one text

    @classmethod
    def of(cls, documents: Sequence[Document]) -> Corpus:
        """Check the labels, and put the documents in an order that the file's does not affect."""
        sizes = Counter(document.label for document in documents)
        names = tuple(sorted(name for name in sizes if name is not None))
        _check_classes(names, sizes)
        numbers: dict[str | None, int] = {name: number for number, name in enumerate(names)}
        labels = np.array([numbers[document.label] for document in documents], np.int64)
        fingerprints = _fingerprints(documents)
        order = np.lexsort((labels, fingerprints))
        return cls(documents, labels, names, fingerprints).take(order)

    def take(self, rows: I64) -> Corpus:
        documents = [self.documents[row] for row in rows.tolist()]
        return Corpus(documents, self.labels[rows], self.names, self.fingerprints[rows])

    def folds(self, count: int, seed: int) -> I64:
        """Deal each class evenly into folds. Copies of one text stay together."""
        _, first, copies = np.unique(self.fingerprints, return_index=True, return_inverse=True)
        shuffled = np.random.default_rng(seed).permutation(len(first))
        dealt = np.empty(len(first), np.int64)
        dealt[np.lexsort((shuffled, self.labels[first]))] = np.arange(len(first)) % count
        return dealt[copies]


@dataclass(frozen=True)
class Counted:
    """The corpus's term counts. Nothing here has looked at a label."""

    vocabulary: Vocabulary
    rows: TermRows
    words: TermRows  # occurrences of words alone, without factors: for the known share
    characters: int
    occurrences: int

    @property
    def usual_words(self) -> tuple[float, float]:
        fewest, most = np.quantile(self.rows.words, [0.005, 0.995]).tolist()
        return fewest, most


def count_terms(corpus: Corpus, config: Config, lexicon: Lexicon) -> Counted:
    extractor = Extractor(config, standard_normaliser(), lexicon)
    builder, parts, word_parts = VocabularyBuilder(), [], []
    characters = occurrences = 0
    for chunk in chunks(corpus.documents):
        reading = extractor.read(chunk)
        ids = builder.add(reading.text.codes, reading.found, extractor.sources)
        characters, occurrences = characters + len(reading.text.codes), occurrences + len(ids)
        word_parts.append(_trimmed(extractor.count_words(reading, ids, builder.size)))
        parts.append(_trimmed(extractor.count(reading, ids, builder.size)))
    rows, words = join_rows(parts), join_rows(word_parts)
    del parts, word_parts
    if not len(words.ids):
        raise InputError("the training documents hold no words that the config keeps")
    vocabulary = builder.finish()
    frequencies = tally(rows, len(vocabulary), occurrences=False).counts
    common = np.flatnonzero(frequencies >= config.terms.min_documents)
    if not len(common):
        raise InputError(f"no term is in {config.terms.min_documents} documents (min_documents)")
    # Of equally frequent terms, a fold keeps the first: words, and pairs last. The order
    # must not depend on the documents, or a fold would favour terms from outside it.
    views = vocabulary.sources[common] % ZONE
    tiers = (views != WORDS).astype(np.uint8) + (views == PAIRS)
    scattered = vocabulary.keys[common] * _SCATTER
    kept = common[np.argsort(scattered >> np.uint64(2) | tiers.astype(np.uint64) << np.uint64(62))]
    numbers, everything = renumbering(kept, len(vocabulary)), np.arange(len(rows))
    return Counted(
        vocabulary.take(kept),
        rows.take(everything, numbers),
        words.take(everything, numbers),
        characters,
        occurrences,
    )


def _trimmed(rows: TermRows) -> TermRows:
    """Let go of the larger buffers that the arrays are views of."""
    return TermRows(rows.offsets, rows.ids.copy(), rows.counts.copy(), rows.words, rows.known)


def _fingerprints(documents: Sequence[Document]) -> U64:
    digests = []
    for chunk in chunks(documents):
        text = standard_normaliser()(chunk.strings, chunk.lengths)
        visible = np.flatnonzero(text.codes > ord(" "))
        codes, bounds = text.codes[visible], np.searchsorted(visible, text.offsets[chunk.offsets])
        digests += [
            hashlib.sha256(codes[a:b].data).digest()[:8] for a, b in pairwise(bounds.tolist())
        ]
    return np.frombuffer(b"".join(digests), "<u8")


def _check_classes(names: tuple[str, ...], sizes: Counter[str | None]) -> None:
    if None in sizes:
        raise InputError(f"{sizes[None]:,} training documents have no label")
    if not names:
        raise InputError("there are no documents to train on")
    if len(names) == 1:
        raise InputError(f"training needs at least two classes, and every label is {names[0]!r}")
    if len(names) > MAX_CLASSES:
        raise InputError(
            f"there are {len(names):,} classes, and the limit is {MAX_CLASSES:,}: "
            "is the label column the right one?"
        )
    if rare := [f"{name!r} ({sizes[name]})" for name in names if sizes[name] < _FEW_EXAMPLES]:
        warnings.warn(
            f"these classes have under {_FEW_EXAMPLES} examples, and will be learned poorly: "
            + ", ".join(rare),
            stacklevel=4,
        )
