"""Scores that are sums of term weights."""

from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from textcls.features.rows import Vectors
from textcls.kernels.arrays import F32, I64, U32, require
from textcls.kernels.compiling import kernel
from textcls.kernels.lanes import (
    AHEAD,
    WIDTH,
    add_scaled,
    aligned_zeros,
    load,
    prefetch,
    store,
    zero,
)


class Linear(msgspec.Struct, frozen=True, tag=True):
    weights: F32  # (terms, columns); columns beyond those of the bias are padding
    bias: F32

    def check(self, terms: int, classes: int) -> None:
        require(self.weights.shape == (terms, classes) and self.bias.shape == (classes,), "weights")

    def scores(self, vectors: Vectors) -> F32:
        return _scores(vectors, self.weights, 1.0, self.bias)


class Rounded(NamedTuple):
    """Weights as 16-bit multiples of a step. Long rows are summed as fast as memory gives them."""

    multiples: NDArray[np.int16]
    step: float
    bias: F32

    @classmethod
    def of(cls, exact: Linear) -> Rounded:
        step = max(float(np.abs(exact.weights).max()), 1e-9) / np.iinfo(np.int16).max
        terms, columns = exact.weights.shape
        multiples = aligned_zeros(terms, columns, np.int16)
        np.rint(exact.weights / step, out=multiples, casting="unsafe")
        return cls(multiples, step, exact.bias)

    def scores(self, vectors: Vectors) -> F32:
        return _scores(vectors, *self)


def _scores(vectors: Vectors, weights: NDArray[Any], step: float, bias: F32) -> F32:
    if vectors.terms != len(weights):
        raise ValueError(f"the vectors must have {len(weights)} terms")
    return _sum_rows(vectors.offsets, vectors.ids, vectors.values, weights, step, bias)


def linear(weights: F32, bias: F32 | None = None) -> Linear:
    bias = np.zeros(weights.shape[1], np.float32) if bias is None else bias
    return Linear(np.ascontiguousarray(weights, np.float32), np.ascontiguousarray(bias, np.float32))


@kernel
def _sum_rows(
    offsets: I64, ids: U32, values: F32, weights: NDArray[Any], step: float, bias: F32
) -> F32:
    columns, last = weights.shape[1], len(ids) - 1
    scores = np.empty((len(offsets) - 1, len(bias)), np.float32)
    totals = np.empty(-(-columns // WIDTH) * WIDTH, np.float32)
    ahead = AHEAD * WIDTH // len(totals) + 1
    # Lanes past a row's end are read and ignored, but not past the matrix's end.
    whole_rows = (weights.size - len(totals)) // columns + 1
    for document in range(len(scores)):
        for first in range(0, len(totals), WIDTH):
            store(totals, first, zero())
        total = zero()
        for i in range(np.uint64(offsets[document]), np.uint64(offsets[document + 1])):
            at, value = ids[i] * columns, values[i]
            coming = ids[np.uint64(min(int(np.int64(i)) + ahead, last))] * columns
            prefetch(weights, coming + columns - 1)
            prefetch(weights, coming)
            if ids[i] >= whole_rows:
                store(totals, 0, total)
                for column in range(columns):
                    totals[column] += weights[ids[i], column] * value
                total = load(totals, 0)
                continue
            total = add_scaled(total, load(weights, at), value)
            for first in range(WIDTH, len(totals), WIDTH):
                prefetch(weights, coming + first)
                row = load(weights, at + first)
                store(totals, first, add_scaled(load(totals, first), row, value))
        store(totals, 0, total)
        for label in range(len(bias)):
            scores[document, label] = totals[label] * np.float32(step) + bias[label]
    return scores


@kernel
def add_product(total: F32, left: F32, right: F32) -> None:
    """Add `left @ right`. Unlike BLAS, it rounds a row alike in batches of any size."""
    for row in range(len(total)):
        for inner in range(len(right)):
            factor = left[row, inner]
            for column in range(total.shape[1]):
                total[row, column] += factor * right[inner, column]
