"""Which documents go to the review topic, and the message that they go in."""

import numpy as np

from textcls.kernels.arrays import F32, Bool

_HISTORY = 10_000


class LeastConfident:
    """Picks the least confident `rate` of a stream, and never more than that share of it."""

    def __init__(self, rate: float) -> None:
        self._rate = rate
        self._recent = np.empty(0, np.float32)
        self._since_ranked = 0
        self._threshold = -1.0
        self._allowance = self._for_unfamiliar = 0.0

    def pick(self, confidence: F32, eligible: Bool, unfamiliar: Bool) -> list[int]:
        """Return the rows to review.

        Confidence says nothing of unfamiliar text. That comes first, but takes at most half of
        the share, so that a flood of it leaves room for the rest.
        """
        ranked = eligible & ~unfamiliar
        self._remember(confidence[ranked])
        self._allowance += self._rate * len(confidence)
        self._for_unfamiliar += self._rate * len(confidence) / 2
        room = int(min(self._allowance, self._for_unfamiliar))
        first = np.flatnonzero(eligible & unfamiliar)[:room]
        rows = np.flatnonzero(ranked & (confidence <= self._threshold))
        rows = np.append(first, rows[np.argsort(confidence[rows], kind="stable")])
        rows = rows[: int(self._allowance)]
        most = 1 + self._rate * _HISTORY
        self._allowance = min(self._allowance - len(rows), most)
        self._for_unfamiliar = min(self._for_unfamiliar - len(first), most / 2 + 1)
        return list(rows.tolist())

    def _remember(self, confidence: F32) -> None:
        self._recent = np.concatenate([self._recent, confidence])[-_HISTORY:]
        self._since_ranked += len(confidence)
        if 2 * self._since_ranked > len(self._recent):
            self._since_ranked = 0
            rank = min(int(self._rate * len(self._recent)), len(self._recent) - 1)
            self._threshold = float(np.partition(self._recent, rank)[rank])
