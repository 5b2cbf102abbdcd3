"""Counts over a corpus or a stream."""

from dataclasses import dataclass

import numpy as np
lazy from scipy.special import xlogy

from textcls.features.labels import Labels, pairs_of
from textcls.features.rows import TermRows, Vectors
from textcls.kernels.arrays import F32, F64, I64, U32, Bool
from textcls.kernels.compiling import kernel
from textcls.kernels.lanes import AHEAD, prefetch


@dataclass(frozen=True, slots=True)
class Statistics:
    """N and each term's df; under TF-IWF, T and each term's cf."""

    total: float
    counts: F64


def tally(rows: TermRows, terms: int, *, occurrences: bool, keep: Bool | None = None) -> Statistics:
    documents = np.arange(len(rows)) if keep is None else np.flatnonzero(keep)
    counts = _tally(rows.offsets, rows.ids, rows.counts, documents, terms, occurrences)
    return Statistics(float(counts.sum() if occurrences else len(documents)), counts)


def class_sums(vectors: Vectors, labels: Labels, classes: int, *, presence: bool = False) -> F32:
    """Sum each term's values, or count its documents, by class: shape (terms, classes)."""
    sums = np.zeros((vectors.terms, classes), np.float32)
    _add_by_class(vectors.offsets, vectors.ids, vectors.values, *pairs_of(labels), presence, sums)
    return sums


def entropy_weights(rows: TermRows, terms: int) -> F32:
    """Return 1 + Σ p log p / log N, where p is a document's share of a term's occurrences."""
    totals = np.maximum(np.bincount(rows.ids, rows.counts, terms), 1e-12)
    sums = np.bincount(rows.ids, xlogy(rows.counts, rows.counts), terms) / totals - np.log(totals)
    return np.asarray(np.clip(1 + sums / np.log(max(len(rows), 2)), 0, 1), np.float32)


def discrimination(sums: F32, smoothing: float) -> F32:
    """Return 1 + Σ p log p / log K, where p is a class's share of a term, for its size.

    `smoothing` occurrences are spread evenly over the classes, so that one chance occurrence
    does not look like perfect discrimination.
    """
    sizes = np.einsum("tc->c", sums, dtype=np.float64)
    return _discrimination(sums, sizes.mean() / np.maximum(sizes, 1e-12), smoothing)


@kernel
def _tally(
    offsets: I64, ids: U32, counts: F32, documents: I64, terms: int, occurrences: bool
) -> F64:
    totals = np.zeros(terms)
    for document in documents:
        for i in range(offsets[document], offsets[document + 1]):
            totals[ids[i]] += counts[i] if occurrences else 1.0
    return totals


@kernel
def _add_by_class(
    offsets: I64, ids: U32, values: F32, documents: I64, labels: I64, presence: bool, sums: F32
) -> None:
    for pair, document in enumerate(documents):
        label = labels[pair]
        for i in range(offsets[document], offsets[document + 1]):
            prefetch(sums, ids[min(i + AHEAD, len(ids) - 1)] * sums.shape[1] + label)
            sums[ids[i], label] += 1.0 if presence else values[i]


@kernel
def _discrimination(sums: F32, corrections: F64, smoothing: float) -> F32:
    terms, classes = sums.shape
    floor = smoothing / classes
    at_floor = floor * np.log(floor) if floor else 0.0
    result = np.empty(terms, np.float32)
    for term in range(terms):
        total, weighted = 0.0, 0.0
        for label in range(classes):
            share = sums[term, label] * corrections[label] + floor
            total += share
            weighted += share * np.log(np.float32(share)) if sums[term, label] > 0 else at_floor
        entropy = np.log(total) - weighted / total if total else np.log(classes)
        result[term] = max(0.0, 1 - entropy / np.log(classes))
    return result
