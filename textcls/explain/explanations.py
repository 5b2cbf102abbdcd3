"""Why a model gave a label: the terms for and against it, and the document's keywords."""

from collections.abc import Iterator, Sequence

import msgspec
import numpy as np

from textcls.config import model_names
from textcls.documents import Document
from textcls.explain.keywords import Weighted, keywords
from textcls.explain.term_effects import term_effects
from textcls.explain.word_effects import strongest_words, word_effects
from textcls.features.rows import TermRows
from textcls.kernels.arrays import F32, I64
from textcls.model.fitted import Model
from textcls.model.predictions import Abstention
from textcls.text.batch import Chunk, chunks

_COMMON_TERMS = 20_000


class Explanation(msgspec.Struct, omit_defaults=True):
    label: str
    confidence: float
    top_labels: Weighted
    supporting: Weighted
    opposing: Weighted
    keywords: Weighted
    reason: str | None  # why a label message would abstain
    rule: str | None = None  # the keyword that decided the label
    # From a multi-label model: each label that applies, with the words for it.
    labels: dict[str, Weighted] | None = None


def explain(
    model: Model,
    documents: Sequence[str | Document],
    *,
    idf: F32 | None = None,
    top: int = 10,
    rank: int = 0,
) -> list[Explanation]:
    """A word's weight is what it adds to the label's score, over the mean score of the classes.

    With a `rank`, the words are those for and against the label so many places behind the first.
    """
    idf = model.idf if idf is None else idf
    return [each for chunk in chunks(documents) for each in _explain(model, chunk, idf, top, rank)]


def _explain(model: Model, chunk: Chunk, idf: F32, top: int, rank: int) -> Iterator[Explanation]:
    reading = model.extractor.read(chunk)
    ids = model.vocabulary.ids_of(reading.found.keys)
    rows = model.extractor.count(reading, ids.copy(), len(model.vocabulary))
    found = model.decide(reading, rows, chunk.truncated, idf, keep_terms=False)
    likelihoods = model.policy.hierarchy.likelihoods(found.probabilities)

    def words_for(labels: I64) -> list[tuple[Weighted, Weighted]]:
        effects = term_effects(model, rows, found, labels, idf)
        by_word = word_effects(reading, ids, rows, effects, len(model.vocabulary))
        return list(strongest_words(model.extractor, reading, by_word, top))

    each_label: list[dict[str, Weighted] | None] = [None] * len(rows)
    if found.given is not None:
        ranked, counts = np.argsort(-(likelihoods + found.given), axis=1), found.given.sum(axis=1)
        by_rank = [words_for(ranked[:, n].copy()) for n in range(counts.max(initial=0))]
        each_label = [
            {model.labels[ranked[row, n]]: by_rank[n][row][0] for n in range(count)}
            for row, count in enumerate(counts.tolist())
        ]
    explained = np.argsort(-likelihoods, kind="stable")[:, rank].copy() if rank else found.best
    return map(
        Explanation,
        [model.labels[label] for label in found.best.tolist()],
        found.confidence.tolist(),
        _likeliest(model, likelihoods, top),
        *(zip(*sides, strict=True) if (sides := words_for(explained)) else ((), ())),
        keywords(model, chunk, reading, idf, top),
        [Abstention(why).reason for why in found.abstention.tolist()],
        model.rules_fired(found),
        each_label,
        strict=True,
    )


def top_terms(model: Model, count: int) -> dict[str, Weighted]:
    """List, for each class, the terms that would do most for it in a document of their own."""
    terms = np.argsort(-model.statistics.counts, kind="stable")[:_COMMON_TERMS].astype(np.uint32)
    # The last row is an empty document.
    offsets = np.minimum(np.arange(len(terms) + 2), len(terms))
    ones = np.ones(len(terms) + 1, np.float32)
    rows = TermRows(offsets, terms, ones[:-1], ones, ones)
    scores = model.ensemble.scores(model.weighting(rows, model.idf), model.ensemble.features(rows))
    effects = scores[:-1] - scores[-1]
    effects -= effects.mean(axis=1, keepdims=True)
    found = {}
    for label, column in zip(model.classes, effects.T, strict=True):
        best: dict[str, float] = {}
        for row in np.argsort(-column, kind="stable")[: 4 * count]:
            if column[row] > 0:
                best.setdefault(model.term_names.spell(int(terms[row])), float(column[row]))
        found[label] = [*best.items()][:count]
    return found


def base_predictions(model: Model, documents: Sequence[str | Document]) -> dict[str, I64]:
    scores = model.ensemble.base_scores(model.weighting(model.terms(documents), model.idf))
    return dict(zip(model_names(model.config), scores.argmax(axis=2), strict=True))


def _likeliest(model: Model, probabilities: F32, count: int) -> Iterator[Weighted]:
    ranks = np.argsort(-probabilities, axis=1, kind="stable")[:, :count]
    labels = np.array(model.labels, object)[ranks].tolist()
    shares = np.take_along_axis(probabilities, ranks, axis=1).tolist()
    return (list(zip(*row, strict=True)) for row in zip(labels, shares, strict=True))
