"""Multinomial naive Bayes."""

import numpy as np

from textcls.config import Bayes
from textcls.models.examples import Examples
from textcls.models.linear import Linear, linear


def fit_bayes(options: Bayes, examples: Examples) -> Linear:
    """Smoothing is in units of the mean weight of a term, so it suits every weighting."""
    from sklearn.naive_bayes import MultinomialNB

    values, classes = examples.vectors.values, np.arange(examples.classes)
    sizes = np.bincount(examples.labels, minlength=examples.classes) + 1
    model = MultinomialNB(
        alpha=options.smoothing * max(values.sum(dtype=np.float64) / max(len(values), 1), 1e-9),
        class_prior=sizes / sizes.sum(),
    )
    # The model depends only on each class's sums, so one row a class gives the same fit.
    model.fit(examples.sums.T, classes)
    # A term's mean over the classes decides nothing, and would cost float32 its precision.
    logs = model.feature_log_prob_
    logs -= logs.mean(axis=0)
    return linear(logs.T, model.class_log_prior_)
