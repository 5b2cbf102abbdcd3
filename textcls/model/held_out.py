"""What a model said of documents that it had not seen: all that a new policy needs."""

import msgspec
import numpy as np
from numpy.typing import NDArray

from textcls.kernels.arrays import F32, Bool, require

_MOST_DOCUMENTS, _MOST_CELLS = 50_000, 3_000_000
_NEAREST = 1e-7  # that a probability comes to 0 or 1


class HeldOut(msgspec.Struct, frozen=True):
    log_odds: NDArray[np.float16]  # as precise near 1 as near 0
    truths: Bool

    @classmethod
    def of(cls, probabilities: F32, truths: Bool) -> HeldOut:
        """Keep an even sample, of bounded size."""
        room = min(_MOST_DOCUMENTS, _MOST_CELLS // truths.shape[1])
        rows = np.unique(np.linspace(0, len(truths) - 1, room).astype(np.int64))
        kept = probabilities[rows].astype(np.float64).clip(_NEAREST, 1 - _NEAREST)
        return cls(np.log(kept / (1 - kept)).astype(np.float16), truths[rows])

    def check(self, classes: int) -> None:
        shape = (max(len(self.truths), 1), classes)
        require(self.log_odds.shape == self.truths.shape == shape, "held-out scores")

    @property
    def probabilities(self) -> F32:
        return np.asarray(1 / (1 + np.exp(-self.log_odds.astype(np.float64))), np.float32)
