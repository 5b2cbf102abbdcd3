"""What the base models that can't afford every term have in common."""

from functools import cached_property

import msgspec

from textcls.features.rows import Vectors, renumbering
from textcls.kernels.arrays import I32, U32, are_indices, require


class NarrowModel(msgspec.Struct, frozen=True, dict=True):
    inputs: U32  # the terms that it reads
    terms: int  # in the vocabulary

    def check_inputs(self, terms: int, name: str) -> None:
        require(self.terms == terms and are_indices(self.inputs, terms), f"{name} inputs")

    def narrowed(self, vectors: Vectors) -> Vectors:
        """Keep only the inputs, numbered from 0."""
        return vectors.narrowed(self._numbers, len(self.inputs))

    @cached_property
    def _numbers(self) -> I32:
        return renumbering(self.inputs, self.terms)
