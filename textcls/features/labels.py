"""The true classes of documents, as numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textcls.documents import Truth, label_set
from textcls.kernels.arrays import I64, Bool

# The class of each document. Where documents have several, a row of flags for each.
type Labels = NDArray[Any]


def flag_labels(truths: Sequence[Truth | None], names: Sequence[str]) -> Bool:
    """Flag the labels of each document that are among `names`."""
    numbers = {name: number for number, name in enumerate(names)}
    flags = np.zeros((len(truths), len(names)), np.bool_)
    for row, truth in enumerate(truths):
        for label in label_set(truth):
            if label in numbers:
                flags[row, numbers[label]] = True
    return flags


def are_several(labels: Labels) -> bool:
    return labels.ndim == 2


def memberships(labels: Labels, classes: int) -> Bool:
    """Say of each document and class whether the one is in the other."""
    return labels if are_several(labels) else np.equal.outer(labels, np.arange(classes))


def pairs_of(labels: Labels) -> tuple[I64, I64]:
    """List each label that a document has: the documents, and the classes."""
    rows, classes = np.nonzero(labels) if are_several(labels) else (np.arange(len(labels)), labels)
    return np.ascontiguousarray(rows), np.ascontiguousarray(classes)


def class_sizes(labels: Labels, classes: int) -> I64:
    return np.bincount(pairs_of(labels)[1], minlength=classes)


def main_classes(labels: Labels) -> I64:
    """Give each document its rarest class, or one past the last if it has none.

    >>> main_classes(np.array([[1, 1], [1, 0], [0, 0]], bool))
    array([1, 0, 2])
    """
    if not are_several(labels):
        return labels
    rarest_first = np.argsort(labels.sum(axis=0), kind="stable")
    found = rarest_first[labels[:, rarest_first].argmax(axis=1)]
    return np.where(labels.any(axis=1), found, labels.shape[1])


def are_true(labels: Labels, guesses: I64) -> Bool:
    """Say whether each document has the class that is guessed for it."""
    found = labels[np.arange(len(labels)), guesses] if are_several(labels) else guesses == labels
    return np.asarray(found)
