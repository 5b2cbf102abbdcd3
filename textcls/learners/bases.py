"""Fit the base model that a config names."""

from collections.abc import Callable
from typing import Any

from textcls import config
from textcls.learners.bayes import fit_bayes
from textcls.learners.embedding import fit_embedding
from textcls.learners.examples import Examples
from textcls.learners.linear import Linear
from textcls.learners.neighbours import Index, fit_neighbours
from textcls.learners.network import Perceptron, fit_network
from textcls.learners.rocchio import fit_rocchio
from textcls.learners.svm import fit_svm
from textcls.learners.tree import DecisionTree, fit_tree

Scorer = Linear | Index | Perceptron | DecisionTree

_FITS: dict[type, Callable[[Any, Examples], Scorer]] = {
    config.Rocchio: fit_rocchio,
    config.Bayes: fit_bayes,
    config.SVM: fit_svm,
    config.Neighbours: fit_neighbours,
    config.Network: fit_network,
    config.Tree: fit_tree,
    config.Embedding: fit_embedding,
}


def fit_base(options: config.BaseModel, examples: Examples) -> Scorer:
    return _FITS[type(options)](options, examples)
