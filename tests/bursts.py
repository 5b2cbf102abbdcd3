"""Streams that would skew live IDF, and what they do to recall on held-out documents."""

import numpy as np

from tests.corpora import as_documents
from textcls.features.statistics import Statistics
from textcls.model.idf_guard import Accepted, guarded_idf

BURST = 100  # times the training set's size


def streams(model, rows):
    """Yield a kind and counts: ordinary traffic, a burst of each class, and floods of 20 rows."""
    terms = model.terms(as_documents(rows))
    labels, chance = np.array([row["label"] for row in rows]), np.random.default_rng(0)
    everything = np.arange(len(rows))
    choices = [("ordinary", everything)]
    for label in np.unique(labels):
        own = np.flatnonzero(labels == label)
        choices += [("burst", own), ("flood", chance.permutation(own)[:20])]
    choices += [("flood", chance.permutation(everything)[:20]) for _ in range(5)]
    for kind, chosen in choices:
        once = model.tally(terms, np.isin(everything, chosen))
        times = BURST * model.statistics.total / once.total
        yield kind, Statistics(once.total * times, once.counts * times)


def raw_idf(model, stream):
    trained = model.statistics
    return model.idf_from(Statistics(trained.total + stream.total, trained.counts + stream.counts))


def served_idf(model, stream):
    """Return the IDF that workers would be given, and its step: 0 if it is refused."""
    result = guarded_idf(model, stream)
    return (result.idf, result.step) if isinstance(result, Accepted) else (model.idf, 0)


def recall_loss(model, rows):
    """Return a function from an IDF to the points of recall that the worst-hit class loses."""
    terms = model.terms(as_documents(rows))
    truth = np.array([model.labels.index(row["label"]) for row in rows])

    def recall(idf):
        right = model.probabilities(terms, idf).argmax(axis=1) == truth
        return 100 * np.bincount(truth, right) / np.maximum(np.bincount(truth), 1)

    trained = recall(model.idf)
    return lambda idf: (trained - recall(idf)).max()
