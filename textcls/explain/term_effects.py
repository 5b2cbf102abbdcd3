"""What each of a document's terms adds to a label's score, and the strongest of them."""

from itertools import pairwise

import numpy as np

from textcls.features.rows import TermRows, Vectors
from textcls.kernels.arrays import F32, I32, I64, U32
from textcls.kernels.compiling import kernel
from textcls.kernels.lanes import AHEAD, prefetch
from textcls.model.fitted import Model
from textcls.model.predictions import Predictions

# A model that is not linear is asked again without each term, so only the heaviest are tried.
_TERMS_TRIED = 100
_LOW_HALF = 0xFFFFFFFF


def supporting_terms(model: Model, predictions: Predictions, idf: F32, top: int) -> list[list[str]]:
    """Name each document's strongest terms, quickly enough for label messages."""
    if (rows := predictions.terms) is None:
        raise ValueError("classify with keep_terms=True")
    effects = term_effects(model, rows, predictions, predictions.best, idf)
    # Views repeat a name (the word 球 and the character 球), so take some to spare.
    strongest = _strongest(rows.offsets, rows.ids, effects.view(np.int32), 2 * top + 2)
    return model.term_names.distinct(strongest, top)


def term_effects(model: Model, rows: TermRows, found: Predictions, labels: I64, idf: F32) -> F32:
    """Return what each entry of `rows` adds to its document's label, over the classes' mean."""
    ensemble, vectors = model.ensemble, model.weighting(rows, idf)
    classes = _classes_behind(model, found, labels)
    if ensemble.folded is not None and ensemble.is_linear:
        return _linear_effects(*vectors[:3], classes, ensemble.folded.weights, ensemble.term_means)
    effects, features = np.zeros_like(vectors.values), ensemble.features(rows)
    for row, (start, end) in enumerate(pairwise(rows.offsets.tolist())):
        tried = np.argsort(-vectors.values[start:end], kind="stable")[:_TERMS_TRIED]
        values = np.tile(vectors.values[start:end], (len(tried) + 1, 1))
        values[np.arange(len(tried)), tried] = 0
        offsets = np.arange(len(values) + 1) * (end - start)
        ids = np.tile(vectors.ids[start:end], len(values))
        scores = ensemble.scores(
            Vectors(offsets, ids, values.ravel(), vectors.terms),
            np.tile(features[row], (len(values), 1)),
        )
        leads = scores[:, classes[row]] - scores.mean(axis=1)
        effects[start + tried] = leads[-1] - leads[:-1]
    return effects


def _classes_behind(model: Model, predictions: Predictions, labels: I64) -> I64:
    """A parent that is no class has no weights, so its likeliest descendant speaks for it."""
    classes = len(model.classes)
    if classes == len(model.labels):
        return labels
    family = model.policy.hierarchy.below[labels, :classes]
    return np.where(labels < classes, labels, (predictions.probabilities + family).argmax(axis=1))


@kernel
def _linear_effects(
    offsets: I64, ids: U32, values: F32, classes: I64, weights: F32, means: F32
) -> F32:
    effects, last = np.empty(len(ids), np.float32), len(ids) - 1
    for row in range(len(classes)):
        column = np.uint64(classes[row])
        for i in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            coming = ids[np.uint64(min(int(np.int64(i)) + AHEAD, last))]
            prefetch(weights, coming * weights.shape[1] + classes[row])
            prefetch(means, coming)
            effects[i] = values[i] * (weights[ids[i], column] - means[ids[i]])
    return effects


@kernel
def _strongest(offsets: I64, ids: U32, effects: I32, count: int) -> I32:
    """Return each row's terms of largest positive effect, padded with -1.

    The bits of positive floats sort as whole numbers do. With each entry's place packed below
    them, the next strongest is a plain maximum, which needs no branch.
    """
    terms = np.full((len(offsets) - 1, count), -1, np.int32)
    keys = np.empty(len(ids), np.int64)
    for i in range(len(ids)):
        keys[i] = np.int64(effects[i]) << 32 | (_LOW_HALF - i)
    for row in range(len(terms)):
        previous = np.iinfo(np.int64).max
        for rank in range(count):
            largest = 0
            for i in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
                largest = max(largest, keys[i] if keys[i] < previous else 0)
            if largest <= _LOW_HALF:
                break
            terms[row, rank], previous = ids[_LOW_HALF - (largest & _LOW_HALF)], largest
    return terms
