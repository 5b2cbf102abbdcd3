"""What a base model is fitted on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from textcls.features.labels import Labels, are_several, memberships, pairs_of
from textcls.features.rows import Vectors, renumbering
from textcls.features.selection import best_terms
from textcls.features.statistics import class_sums
from textcls.kernels.arrays import F32, I32, I64, U32, Bool


class TermVectors(NamedTuple):
    """Term `t` has the word vector `table[rows[t]] * scales[t]`; without one, its row is -1."""

    table: F32
    rows: I32
    scales: F32

    def take(self, terms: I64) -> TermVectors:
        return TermVectors(self.table, self.rows[terms], self.scales[terms])


@dataclass(frozen=True)
class Examples:
    """In a fold, a rare class may have no example."""

    vectors: Vectors
    labels: Labels
    classes: int
    seed: int = 0
    final: bool = True  # False for a model that only scores a fold, and may be fitted roughly
    embedding: TermVectors | None = None

    @cached_property
    def sums(self) -> F32:
        return class_sums(self.vectors, self.labels, self.classes)

    @property
    def members(self) -> Bool:
        return memberships(self.labels, self.classes)

    def with_one_label_each(self) -> Examples:
        """Repeat a document for each of its labels, for models that can only choose one."""
        if not are_several(self.labels):
            return self
        rows, labels = pairs_of(self.labels)
        return replace(self, vectors=self.vectors.take(rows), labels=labels)

    def most_telling(self, count: int) -> tuple[U32, Vectors]:
        """Keep the terms of highest information gain, for models that can't afford them all."""
        terms = best_terms("information_gain", count, self.vectors, self.labels, self.classes)
        numbers = renumbering(terms, self.vectors.terms)
        return terms.astype(np.uint32), self.vectors.narrowed(numbers, len(terms))
