"""A decision tree, pruned on held-out data."""

from typing import Any

import numpy as np
lazy from sklearn.tree import DecisionTreeClassifier

from textcls.config import Tree
from textcls.features.rows import Vectors
from textcls.kernels.arrays import F32, F64, I32, I64, U32
from textcls.kernels.compiling import kernel
from textcls.learners.examples import Examples
from textcls.learners.forest import LEAF, Forest, forest_of
from textcls.learners.narrow import NarrowModel

_HELD_OUT = 0.2
_ROWS_AT_ONCE = 512


class DecisionTree(NarrowModel, frozen=True, tag=True):
    forest: Forest

    def check_outputs(self, classes: int) -> None:
        self.forest.check(len(self.inputs), classes)

    def score_inputs(self, vectors: Vectors) -> F32:
        """The logarithm of each class's share of the leaf."""
        offsets, ids, values, width = vectors
        parts = [
            self.forest.sums(_dense(offsets[first : first + _ROWS_AT_ONCE + 1], ids, values, width))
            for first in range(0, max(vectors.documents, 1), _ROWS_AT_ONCE)
        ]
        return np.concatenate(parts)


def fit_tree(options: Tree, examples: Examples) -> DecisionTree:
    examples = examples.with_one_label_each()
    inputs, vectors = examples.most_telling(options.terms)
    matrix, labels = vectors.csr(), examples.labels
    order = np.random.default_rng(examples.seed).permutation(len(labels))
    held_out, growing = np.split(order, [int(len(order) * _HELD_OUT)])
    model = DecisionTreeClassifier(max_depth=options.depth, random_state=examples.seed)
    model.fit(matrix[growing], labels[growing])

    def counts_at_nodes(rows: I64) -> F64:
        if not len(rows):
            return np.zeros((model.tree_.node_count, examples.classes))
        paths: Any = model.decision_path(matrix[rows])
        return np.asarray(paths.T @ np.eye(examples.classes)[labels[rows]])

    grown, tested = counts_at_nodes(growing), counts_at_nodes(held_out)
    shares = grown + tested + 1 / examples.classes
    forest = forest_of([model.tree_], np.log(shares / shares.sum(axis=1, keepdims=True)))
    prune(forest.splits, grown, tested)
    inner = forest.splits[:, 0] != LEAF
    used, forest.splits[inner, 0] = np.unique(forest.splits[inner, 0], return_inverse=True)
    return DecisionTree(inputs[used], examples.vectors.terms, forest)


def prune(splits: I32, grown: F64, tested: F64) -> None:
    """Make a leaf of each subtree that errs more on held-out documents than a leaf would."""
    errors = tested.sum(axis=1) - tested[np.arange(len(grown)), grown.argmax(axis=1)]
    for node in np.flatnonzero(splits[:, 0] != LEAF)[::-1]:
        below = errors[splits[node, 1:]].sum()
        if below > errors[node]:
            splits[node] = LEAF
        else:
            errors[node] = below


@kernel
def _dense(offsets: I64, ids: U32, values: F32, width: int) -> F32:
    rows = np.zeros((len(offsets) - 1, width), np.float32)
    for row in range(len(rows)):
        for i in range(offsets[row], offsets[row + 1]):
            rows[row, ids[i]] = values[i]
    return rows
