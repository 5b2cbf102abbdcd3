"""The terms, statistics and weights that are fitted on some rows of a corpus."""

from dataclasses import dataclass, replace

import numpy as np

from textcls.config import Config
from textcls.features.rows import TermRows, Vectors, renumbering
from textcls.features.selection import best_terms
from textcls.features.statistics import (
    Statistics,
    class_sums,
    discrimination,
    entropy_weights,
    tally,
)
from textcls.features.views import WORDS, ZONE
from textcls.features.weighting import Weighting, gather_statistics, global_weights
from textcls.kernels.arrays import F32, I32, I64
from textcls.learners.examples import TermVectors
from textcls.learners.linear import linear
from textcls.training.corpus import Corpus, Counted, words_with_vectors

_MOST_WEIGHTS, _FEWEST_TERMS = 12_000_000, 20_000
_PLENTY = 3  # unlabelled documents for each labelled one


@dataclass(frozen=True)
class Space:
    kept: I64  # the corpus's ids of the terms
    numbers: I32  # and the reverse
    statistics: Statistics
    idf: F32
    weighting: Weighting
    training: TermRows  # the labelled documents, then any unlabelled
    embedding: TermVectors | None

    def rows_of(self, counted: Counted, documents: I64) -> TermRows:
        """Count documents as a model that knows only this space's terms would."""
        words = counted.words.take(documents, self.numbers)
        ones = linear(np.ones((len(self.kept), 1), np.float32))
        known = ones.scores(_unweighted(words, len(self.kept)))[:, 0] / np.maximum(words.words, 1)
        return replace(counted.rows.take(documents, self.numbers), known=known.astype(np.float32))

    def weigh(self, rows: TermRows) -> Vectors:
        return self.weighting(rows, self.idf)


def fit_space(config: Config, corpus: Corpus, counted: Counted, documents: I64) -> Space:
    """Read only `documents`, their labels and the unlabelled: nothing from outside a fold."""
    terms, labels, classes = len(counted.vocabulary), corpus.labels[documents], len(corpus.names)
    inside = np.zeros(len(counted.rows), np.bool_)
    inside[documents] = True
    frequencies = tally(counted.rows, terms, occurrences=False, keep=inside).counts
    least = min(config.terms.min_documents, frequencies.max())
    has_vector = words_with_vectors(counted.vocabulary, counted.embedding)
    is_kept = (frequencies >= least) | has_vector
    unlabelled = np.arange(len(corpus.labels), len(counted.rows))
    if len(unlabelled):
        inside[unlabelled] = True
        frequencies = tally(counted.rows, terms, occurrences=False, keep=inside).counts
        is_kept |= frequencies >= max(least, 2)
        if len(unlabelled) > _PLENTY * len(documents) and frequencies.max() > 1:
            # A term that so much text has only once would just let a model memorise its row.
            is_kept &= (frequencies > 1) | has_vector
    kept = np.flatnonzero(is_kept)
    room = min(config.terms.max_terms, room_for_terms(_MOST_WEIGHTS, classes))
    # As 16-bit numbers, they are sorted in linear time.
    rarities = (0xFFFF - np.minimum(frequencies[kept], 0xFFFF)).astype(np.uint16)
    kept = kept[np.argsort(rarities, kind="stable")[:room]]
    kept = kept[np.argsort(counted.vocabulary.sources[kept] // ZONE, kind="stable")]
    rows = counted.rows.take(documents, renumbering(kept, terms))
    if config.selection.method != "none":
        method, keep = config.selection.method, config.selection.keep
        kept = kept[best_terms(method, keep, _unweighted(rows, len(kept)), labels, classes)]
        rows = counted.rows.take(documents, renumbering(kept, terms))

    factors, sources, scales = config.factors, counted.vocabulary.sources[kept], []
    if factors.discrimination:
        sums = class_sums(_unweighted(rows, len(kept)), labels, classes)
        scales.append(discrimination(sums, float(config.smooth)) ** factors.discrimination)
    if len(unlabelled):
        rows = counted.rows.take(np.append(documents, unlabelled), renumbering(kept, terms))
    if factors.entropy:
        scales.append(entropy_weights(rows, len(kept)))
    if factors.word_length:
        lengths = np.where(sources % ZONE == WORDS, np.diff(counted.vocabulary.offsets)[kept], 1)
        scales.append((1 + factors.word_length * np.log(lengths)).astype(np.float32))
    scale = np.prod(scales, axis=0, dtype=np.float32) if scales else np.empty(0, np.float32)
    statistics = gather_statistics(config, rows, len(kept))
    return Space(
        kept,
        renumbering(kept, terms),
        statistics,
        global_weights(config, statistics),
        Weighting.of(config, sources, scale),
        rows,
        counted.embedding and counted.embedding.take(kept),
    )


def room_for_terms(weights: int, classes: int) -> int:
    """Each linear base model holds a weight for each term and class."""
    return max(weights // classes, _FEWEST_TERMS)


def _unweighted(rows: TermRows, terms: int) -> Vectors:
    return Vectors(rows.offsets, rows.ids, rows.counts, terms)
