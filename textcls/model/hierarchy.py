"""Labels that are paths through a tree."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from textcls.documents import lineage
from textcls.kernels.arrays import F32, I64, Bool
from textcls.kernels.compiling import kernel

TOP = -1


class Hierarchy(NamedTuple):
    """A model's labels: its classes, then those of their ancestors that are no class."""

    parents: I64  # TOP for a label without one
    upward: I64  # the labels that have a parent, the deepest first
    exclusive: bool  # whether a document has only one class

    @classmethod
    def of(cls, labels: Sequence[str], separator: str | None, *, exclusive: bool) -> Hierarchy:
        numbers = {label: number for number, label in enumerate(labels)}
        paths = [lineage(label, separator) for label in labels]
        parents = np.array([numbers.get(p[-2], TOP) if p[1:] else TOP for p in paths], np.int64)
        deepest_first = np.argsort([-len(path) for path in paths], kind="stable")
        return cls(parents, deepest_first[parents[deepest_first] != TOP], exclusive)

    @property
    def below(self) -> Bool:
        """`below[a, b]` says that label b is a, or descends from it."""
        flags = np.eye(len(self.parents), dtype=np.bool_)
        for label in self.upward.tolist():
            flags[self.parents[label]] |= flags[label]
        return flags

    def likelihoods(self, probabilities: F32) -> F32:
        """From the classes' probabilities to every label's. A parent's includes its children's."""
        if not len(self.upward):
            return probabilities
        return _add_upward(probabilities, *self)

    def with_ancestors(self, flags: Bool) -> Bool:
        return self.likelihoods(flags.astype(np.float32)) > 0


def with_inner_nodes(classes: Sequence[str], separator: str | None) -> tuple[str, ...]:
    nodes = {node for label in classes for node in lineage(label, separator)}
    return (*classes, *sorted(nodes.difference(classes)))


@kernel
def _add_upward(probabilities: F32, parents: I64, upward: I64, exclusive: bool) -> F32:
    totals = np.zeros((len(probabilities), len(parents)), np.float32)
    for row in range(len(totals)):
        for label in range(probabilities.shape[1]):
            totals[row, label] = probabilities[row, label]
        for label in upward:
            own, rest = totals[row, label], totals[row, parents[label]]
            added = rest if exclusive else rest * (np.float32(1) - own)
            totals[row, parents[label]] = min(max(own + added, rest), np.float32(1))
    return totals
