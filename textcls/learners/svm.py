"""Linear SVMs, one class against the rest.

A prior scales each term before the fit, which lets telling terms take large weights cheaply.
The scale is folded into the weights afterwards, so serving pays nothing for it.
"""

import numpy as np

from textcls.config import SVM
from textcls.features.statistics import class_sums, discrimination
from textcls.kernels.arrays import F32, I64, U32, Bool
from textcls.kernels.compiling import kernel
from textcls.kernels.lanes import (
    WIDTH,
    add_scaled,
    aligned_zeros,
    load,
    multiply,
    padded,
    prefetch,
    store,
)
from textcls.learners.examples import Examples
from textcls.learners.linear import Linear

INTERCEPT_SCALING = 0.3
# Passes end once the duals move by less than this share. A fold needs only a rough fit.
_SETTLED, _ROUGHLY_SETTLED, _MAX_PASSES = 0.005, 0.1, 100


def prior_variances(options: SVM, examples: Examples) -> F32:
    """Return the square of each term's scale for each class, with a mean of 1 over the data."""
    vectors, classes = examples.vectors, examples.classes
    variances = aligned_zeros(vectors.terms, padded(classes))
    if options.prior == "none":
        variances[:, :classes] = 1
        return variances
    inside = class_sums(vectors, examples.labels, classes, presence=True)
    if options.prior == "discrimination":
        squares = discrimination(inside, smoothing=1)[:, None]
    else:  # the log-count ratio of Wang and Manning's NBSVM
        having = np.bincount(vectors.ids, minlength=vectors.terms)
        outside = having.astype(np.float32)[:, None] - inside + (classes - 1)
        inside += 1
        inside *= outside.sum(axis=0, dtype=np.float64) / inside.sum(axis=0, dtype=np.float64)
        squares = np.square(np.log(np.divide(inside, outside, out=inside), out=inside), out=inside)
    squares += 1e-4
    energy = np.bincount(vectors.ids, np.square(vectors.values), vectors.terms) + 1e-12
    np.divide(squares, (energy / energy.sum()).astype(np.float32) @ squares, variances[:, :classes])
    return variances


def fit_svm(options: SVM, examples: Examples) -> Linear:
    """Solve LinearSVC's problem for all classes at once: the search needs hundreds of fits."""
    variances = prior_variances(options, examples)
    settled = _SETTLED if examples.final else _ROUGHLY_SETTLED
    offsets, ids, values, _ = examples.vectors
    weights = aligned_zeros(*variances.shape)
    bias = np.zeros(variances.shape[1], np.float32)
    curvatures = Linear(variances, bias + INTERCEPT_SCALING**2).scores(
        examples.vectors._replace(values=np.square(values))
    )
    duals = np.zeros_like(curvatures)
    random = np.random.default_rng(examples.seed)
    problem = examples.members, np.float32(0.5 / options.c), curvatures
    for _ in range(_MAX_PASSES):
        order = random.permutation(len(duals))
        moved = _descend(offsets, ids, values, *problem, variances, order, duals, weights, bias)
        if moved <= settled * duals.sum(dtype=np.float64):
            break
    kept = weights[:, : examples.classes]
    return Linear(np.ascontiguousarray(kept) if examples.final else weights, bias[: kept.shape[1]])


@kernel
def _descend(
    offsets: I64,
    ids: U32,
    values: F32,
    members: Bool,
    ridge: np.float32,
    curvatures: F32,
    variances: F32,
    order: I64,
    duals: F32,
    weights: F32,
    bias: F32,
) -> float:
    """Make one pass of dual coordinate descent (Hsieh et al., 2008); return how far it moved."""
    columns, block, moved = weights.shape[1], np.empty(WIDTH, np.float32), 0.0
    for turn, document in enumerate(order):
        later, following = (
            order[min(turn + 3, len(order) - 1)],
            order[min(turn + 1, len(order) - 1)],
        )
        prefetch(duals, later * columns)
        prefetch(curvatures, later * columns)
        prefetch(members, later * members.shape[1])
        for i in range(offsets[later], offsets[later + 1], WIDTH):
            prefetch(ids, i)
            prefetch(values, i)
        for i in range(offsets[following], offsets[following + 1] if columns == WIDTH else 0):
            prefetch(weights, ids[i] * columns)
            prefetch(variances, ids[i] * columns)
        entries = range(np.uint64(offsets[document]), np.uint64(offsets[document + 1]))
        for first in range(0, columns, WIDTH):
            scores = load(bias, first)
            for i in entries:
                scores = add_scaled(scores, load(weights, ids[i] * columns + first), values[i])
            store(block, 0, scores)
            before = moved
            for label in range(first, min(first + WIDTH, members.shape[1])):
                sign, old = (
                    np.float32(1 if members[document, label] else -1),
                    duals[document, label],
                )
                slope = sign * block[label - first] - np.float32(1) + ridge * old
                new = max(np.float32(0), old - slope / (curvatures[document, label] + ridge))
                duals[document, label], block[label - first] = new, (new - old) * sign
                moved += abs(new - old)
            if moved > before:
                steps = load(block, 0)
                store(bias, first, add_scaled(load(bias, first), steps, INTERCEPT_SCALING**2))
                for i in entries:
                    at = ids[i] * columns + first
                    change = multiply(steps, load(variances, at))
                    store(weights, at, add_scaled(load(weights, at), change, values[i]))
    return moved
