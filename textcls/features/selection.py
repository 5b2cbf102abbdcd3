"""Score terms by how much they say of the class, from counts of documents."""

import numpy as np
lazy from scipy.special import xlogy

from textcls.features.labels import Labels, class_sizes
from textcls.features.rows import Vectors
from textcls.features.statistics import class_sums
from textcls.kernels.arrays import F64, I64


def term_scores(method: str, vectors: Vectors, labels: Labels, classes: int) -> F64:
    """Chi-square and mutual information take each term's best class."""
    table = class_sums(vectors, labels, classes, presence=True)
    sizes = class_sizes(labels, classes).tolist()
    total, having = max(sum(sizes), 1), np.asarray(table.sum(axis=1), np.float64)
    if method == "frequency":
        return having
    lacking = total - having
    scores = np.zeros(vectors.terms)
    for label, size in enumerate(sizes):
        both = table[:, label].astype(np.float64)
        if method == "chi_square":
            spread = np.maximum(having * lacking * size * (total - size), 1)
            scores = np.maximum(scores, total * (both * total - having * size) ** 2 / spread)
        elif method == "mutual_information":
            ratio = np.maximum(both * total, 1) / np.maximum(having * size, 1)
            scores = np.maximum(scores, np.log(ratio))
        else:
            scores += (
                xlogy(both, both) + xlogy(size - both, size - both) - xlogy(size, size)
            ) / total
    if method == "information_gain":
        scores += np.log(total) - (xlogy(having, having) + xlogy(lacking, lacking)) / total
    return scores


def best_terms(method: str, keep: int, vectors: Vectors, labels: Labels, classes: int) -> I64:
    """Return ids in rising order. Of terms that tie, the more frequent stay."""
    scores = term_scores(method, vectors, labels, classes).round(9)
    return np.sort(np.argsort(-scores, kind="stable")[:keep])
