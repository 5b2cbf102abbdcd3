"""A training set: its labels, its folds, and its terms under a config."""

import hashlib
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import batched, chain, pairwise
from typing import Any

import numpy as np

from textcls.config import Config
from textcls.documents import MAX_CHARACTERS, MAX_CLASSES, Document, label_set
from textcls.errors import InputError
from textcls.features.extractor import Extractor
from textcls.features.labels import Labels, class_sizes, flag_labels, main_classes
from textcls.features.rows import TermRows, join_rows, renumbering
from textcls.features.statistics import tally
from textcls.features.views import (
    BIGRAMS,
    CHARACTERS,
    PAIRS,
    WORDS,
    ZONE,
    find_occurrences,
    in_source,
)
from textcls.features.vocabulary import UNKNOWN, Vocabulary, VocabularyBuilder
from textcls.inputs.word_vectors import WordVectors
from textcls.kernels.arrays import I64, U64, Bool
from textcls.learners.examples import TermVectors
from textcls.text.batch import chunks
from textcls.text.lexicon import Lexicon
from textcls.text.normaliser import standard_normaliser
from textcls.text.segmenter import Words

_FEW_EXAMPLES = 5
_MOST_UNLABELLED, _MOST_UNLABELLED_CHARACTERS, _SAMPLED_AT_ONCE = 100_000, 24_000_000, 20_000
# A character or bigram that is also a word mostly repeats what the words say.
_VECTOR_SCALES = frozendict({WORDS: 1.0, CHARACTERS: 0.5, BIGRAMS: 0.5})
_SCATTER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Corpus:
    """The labelled documents, and the helps that a config may use beside them."""

    documents: Sequence[Document]
    labels: Labels
    names: tuple[str, ...]
    fingerprints: U64  # equal for copies of one text
    places: I64  # where each document stood when it was given
    unlabelled: Sequence[Document] = ()
    vectors: WordVectors | None = None

    @classmethod
    def of(
        cls,
        documents: Sequence[Document],
        unlabelled: Iterable[Document] = (),
        class_order: Callable[[str], Any] = str,
        *,
        multi_label: bool = False,
    ) -> Corpus:
        """Check the labels, and put the documents in an order that the file's does not affect."""
        if missing := sum(document.label is None for document in documents):
            raise InputError(f"{missing:,} training documents have no label")
        truths = [label_set(document.label) for document in documents]
        sizes = Counter(chain.from_iterable(truths))
        names = tuple(sorted(sizes, key=class_order))
        _check_classes(names, sizes)
        distinct = {truth: rank for rank, truth in enumerate(sorted(set(truths)))}
        ranks = np.array([distinct[truth] for truth in truths], np.int64)
        flags = flag_labels([*distinct], names)
        labels = flags[ranks] if multi_label else flags.argmax(axis=1)[ranks]
        fingerprints = _fingerprints(documents)
        labelled_or_empty = {*fingerprints.tolist(), *_fingerprints([Document()]).tolist()}
        sample = _sample(unlabelled, labelled_or_empty)
        corpus = cls(documents, labels, names, fingerprints, np.arange(len(labels)), sample)
        return corpus.take(np.lexsort((ranks, fingerprints)))

    def take(self, rows: I64) -> Corpus:
        return replace(
            self,
            documents=[self.documents[row] for row in rows.tolist()],
            labels=self.labels[rows],
            fingerprints=self.fingerprints[rows],
            places=self.places[rows],
        )

    @property
    def sizes(self) -> I64:
        return class_sizes(self.labels, len(self.names))

    @property
    def strata(self) -> I64:
        """One class for each document, by which to deal or sample evenly."""
        return main_classes(self.labels)

    def folds(self, count: int, seed: int) -> I64:
        """Deal each class evenly into folds. Copies of one text stay together."""
        _, first, copies = np.unique(self.fingerprints, return_index=True, return_inverse=True)
        shuffled = np.random.default_rng(seed).permutation(len(first))
        dealt = np.empty(len(first), np.int64)
        dealt[np.lexsort((shuffled, self.strata[first]))] = np.arange(len(first)) % count
        return dealt[copies]


@dataclass(frozen=True)
class Counted:
    """Term counts of the labelled rows, then of any unlabelled. No label was looked at."""

    vocabulary: Vocabulary
    rows: TermRows
    words: TermRows  # occurrences of words alone, without factors: for the known share
    characters: int
    occurrences: int
    embedding: TermVectors | None = None

    @property
    def usual_words(self) -> tuple[float, float]:
        fewest, most = np.quantile(self.rows.words, [0.005, 0.995]).tolist()
        return fewest, most


def count_terms(corpus: Corpus, config: Config, lexicon: Lexicon) -> Counted:
    extractor = Extractor(config, standard_normaliser(), lexicon)
    builder, parts, word_parts = VocabularyBuilder(), [], []
    characters = occurrences = 0
    unlabelled = corpus.unlabelled if config.uses_unlabelled else ()
    for chunk in chunks([*corpus.documents, *unlabelled]):
        reading = extractor.read(chunk)
        ids = builder.add(reading.text.codes, reading.found, extractor.sources)
        characters, occurrences = characters + len(reading.text.codes), occurrences + len(ids)
        word_parts.append(_trimmed(extractor.count_words(reading, ids, builder.size)))
        parts.append(_trimmed(extractor.count(reading, ids, builder.size)))
    rows, words = join_rows(parts), join_rows(word_parts)
    del parts, word_parts
    if not len(words.ids):
        raise InputError("the training documents hold no words that the config keeps")
    embedding, vectors = None, corpus.vectors if config.uses_vectors else None
    if vectors:
        vocabulary, embedding = _with_vectors(builder, vectors, config.terms.max_terms // 2)
    else:
        vocabulary = builder.finish()
    frequencies = tally(rows, len(vocabulary), occurrences=False).counts
    is_common = frequencies >= config.terms.min_documents
    common = np.flatnonzero(is_common | words_with_vectors(vocabulary, embedding))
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
        embedding and embedding.take(kept),
    )


def words_with_vectors(vocabulary: Vocabulary, embedding: TermVectors | None) -> Bool:
    """These are terms however rare they are, since their weights need no example."""
    has_vector = embedding is not None and embedding.rows >= 0
    is_word: Bool = vocabulary.sources == WORDS
    return is_word & has_vector


def _with_vectors(
    builder: VocabularyBuilder, vectors: WordVectors, most_added: int
) -> tuple[Vocabulary, TermVectors]:
    """Add the most useful words to the vocabulary, and give each term its vector."""
    text, sources = standard_normaliser()(vectors.words), np.array([WORDS], np.uint8)
    bounds, each = text.offsets.astype(np.uint32), np.arange(len(text.offsets))
    whole = Words(bounds[:-1], bounds[1:] - np.uint32(1), each)
    found, added = (
        find_occurrences(text, whole, documents, sources, 1)
        for documents in (each, each[: most_added + 1])
    )
    builder.add(text.codes, added, sources)
    vocabulary = builder.finish()
    rows, scales = np.full(len(vocabulary), -1, np.int32), np.zeros(len(vocabulary), np.float32)
    for source, scale in _VECTOR_SCALES.items():
        terms = vocabulary.ids_of(in_source(found.keys, source))
        known = np.flatnonzero(terms != UNKNOWN)
        rows[terms[known]], scales[terms[known]] = known, scale
    return vocabulary, TermVectors(vectors.table, rows, scales)


def _sample(documents: Iterable[Document], left_out: set[int]) -> list[Document]:
    """Keep the distinct texts of lowest fingerprint: a fair sample, in bounded memory."""
    kept: dict[int, Document] = {}
    highest = 2**64
    for batch in batched(documents, _SAMPLED_AT_ONCE, strict=False):
        for fingerprint, document in zip(_fingerprints(batch).tolist(), batch, strict=True):
            if fingerprint < highest and fingerprint not in left_out:
                kept.setdefault(fingerprint, document)
        order = sorted(kept)
        sizes = np.cumsum([min(_length(kept[key]), MAX_CHARACTERS) for key in order])
        room = min(int(np.searchsorted(sizes, _MOST_UNLABELLED_CHARACTERS)), _MOST_UNLABELLED)
        highest = order[room] if room < len(order) else highest
        kept = {key: kept[key] for key in order[:room]}
    return [*kept.values()]


def _length(document: Document) -> int:
    return len(document.text) + len(document.title) + sum(len(b) for _, b in document.blocks)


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


def _check_classes(names: tuple[str, ...], sizes: Counter[str]) -> None:
    if not names:
        raise InputError("there are no labelled documents to train on")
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
