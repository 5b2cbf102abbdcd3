"""Ridge regression over the weighted sum of a document's word vectors.

The sum is linear in the terms' weights, so the fit folds into one more row of weights a term.
Serving needs no vectors, and words that no example holds get weights too.
"""

import numpy as np

from textcls.config import Embedding
from textcls.learners.examples import Examples
from textcls.learners.linear import Linear, linear


def fit_embedding(options: Embedding, examples: Examples) -> Linear:
    """Classes count alike, whatever their size. The ridge is in units of the points' variance."""
    assert examples.embedding  # training refuses such a config without vectors
    table, rows, scales = examples.embedding
    vectors = examples.vectors
    scaled = vectors._replace(values=vectors.values * scales[vectors.ids])
    points = linear(table).scores(scaled.narrowed(rows, len(table)))

    members = examples.members.astype(np.float32)
    sizes, mean = members.sum(axis=0), points.mean(axis=0, dtype=np.float64)
    scatter = points.T @ points - len(points) * np.outer(mean, mean)
    ridge = options.ridge * max(np.trace(scatter) / len(points), 1e-9)
    means = points.T @ members / np.maximum(sizes, 1)
    centre = means[:, sizes > 0].mean(axis=1)
    targets = (means - centre[:, None]) * (sizes > 0) * len(points) / examples.classes
    weights = np.linalg.solve(scatter + ridge * np.eye(len(scatter)), targets).astype(np.float32)
    return linear((table @ weights)[rows] * scales[:, None], -centre @ weights)
