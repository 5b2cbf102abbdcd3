"""What the base models that can't afford every term have in common."""

from functools import cached_property

import msgspec

from textcls.features.rows import Vectors, renumbering
from textcls.kernels.arrays import F32, I32, U32, are_indices, require


class NarrowModel(msgspec.Struct, frozen=True, dict=True):
    inputs: U32  # the terms that it reads
    terms: int  # in the vocabulary

    def check(self, terms: int, classes: int) -> None:
        require(self.terms == terms and are_indices(self.inputs, terms), "a base model's inputs")
        self.check_outputs(classes)

    def scores(self, vectors: Vectors) -> F32:
        return self.score_inputs(vectors.narrowed(self._numbers, len(self.inputs)))

    def check_outputs(self, classes: int) -> None:
        raise NotImplementedError

    def score_inputs(self, vectors: Vectors) -> F32:
        """Score vectors that hold only the inputs, numbered from 0."""
        raise NotImplementedError

    @cached_property
    def _numbers(self) -> I32:
        return renumbering(self.inputs, self.terms)
