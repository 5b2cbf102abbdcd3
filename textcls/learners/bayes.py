"""Multinomial naive Bayes."""

import numpy as np

from textcls.config import Bayes
from textcls.features.labels import class_sizes
from textcls.learners.examples import Examples
from textcls.learners.linear import Linear, linear


def fit_bayes(options: Bayes, examples: Examples) -> Linear:
    """Smoothing is in units of the mean weight of a term, so it suits every weighting."""
    values = examples.vectors.values
    alpha = options.smoothing * max(values.sum(dtype=np.float64) / max(len(values), 1), 1e-9)
    sizes = class_sizes(examples.labels, examples.classes) + 1
    totals = np.einsum("tc->c", examples.sums, dtype=np.float64) + alpha * len(examples.sums)
    # Log probabilities, less a constant that decides nothing and would cost float32 its precision.
    logs = np.log1p(examples.sums / np.float32(alpha))
    logs -= np.log(totals / totals.mean()).astype(np.float32)
    return linear(logs, np.log(sizes / sizes.sum()).astype(np.float32))
