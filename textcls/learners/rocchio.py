"""Rocchio: similarity to each class's mean vector."""

import numpy as np

from textcls.config import Rocchio
from textcls.learners.examples import Examples
from textcls.learners.linear import Linear, linear


def fit_rocchio(options: Rocchio, examples: Examples) -> Linear:
    """A power under 1 flattens the mean, so that a class's commonest terms don't drown the rest."""
    centroids = examples.sums**options.power
    lengths = np.sqrt(np.einsum("tc,tc->c", centroids, centroids, dtype=np.float64))
    return linear(centroids / np.maximum(lengths, 1e-12).astype(np.float32))
