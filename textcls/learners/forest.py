"""Decision trees as arrays, for the tree model and for AdaBoost."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from textcls.kernels.arrays import F32, F64, I32, I64, are_indices, offsets_of, require
from textcls.kernels.compiling import kernel

LEAF = -1


class Forest(msgspec.Struct, frozen=True):
    """A row goes to a node's left child if its feature is at most the threshold."""

    roots: I64
    splits: I32  # each node's feature, left child and right child; LEAF for a leaf
    thresholds: F64
    outputs: F32  # (nodes, columns)

    def check(self, features: int, columns: int) -> None:
        nodes = self.thresholds.size
        require(
            self.splits.shape == (nodes, 3)
            and self.thresholds.shape == (nodes,)
            and self.outputs.shape == (nodes, columns)
            and are_indices(self.roots, nodes),
            "trees",
        )
        inner = np.flatnonzero(self.splits[:, 0] != LEAF)
        children = self.splits[inner, 1:]
        require(
            are_indices(self.splits[inner, 0], features)
            and ((inner[:, None] < children) & (children < nodes)).all(),
            "trees",
        )

    def sums(self, features: F32) -> F32:
        """Add up the outputs of the leaves that each row reaches."""
        return _sum_leaves(features, self.roots, self.splits, self.thresholds, self.outputs)


def forest_of(trees: Sequence[Any], outputs: F64) -> Forest:
    """Join scikit-learn's `tree_` objects. `outputs` has a row for each of their nodes."""
    roots = offsets_of([tree.node_count for tree in trees])[:-1]
    splits = [
        np.where(
            (tree.children_left < 0)[:, None],
            LEAF,
            np.column_stack([tree.feature, tree.children_left + root, tree.children_right + root]),
        )
        for tree, root in zip(trees, roots, strict=True)
    ]
    return Forest(
        roots,
        np.concatenate(splits).astype(np.int32),
        np.concatenate([tree.threshold for tree in trees]),
        outputs.astype(np.float32),
    )


@kernel
def _sum_leaves(features: F32, roots: I64, splits: I32, thresholds: F64, outputs: F32) -> F32:
    sums = np.zeros((len(features), outputs.shape[1]), np.float32)
    for root in roots:
        for row in range(len(features)):
            node = np.uint32(root)
            while splits[node, 0] != LEAF:
                goes_right = features[row, np.uint32(splits[node, 0])] > thresholds[node]
                node = np.uint32(splits[node, 1 + goes_right])
            for column in range(outputs.shape[1]):
                sums[row, column] += outputs[node, column]
    return sums
