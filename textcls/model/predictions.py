"""What a model says of a batch."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from textcls.features.rows import TermRows, join_rows
from textcls.kernels.arrays import F32, I64, U8, Bool


class Abstention(IntEnum):
    """Why a label message carries no label."""

    NONE = 0
    EMPTY = 1
    NO_KNOWN_TERMS = 2
    LOW_CONFIDENCE = 3
    UNFAMILIAR = 4

    @property
    def reason(self) -> str | None:
        return self.name.lower() if self else None


class Predictions(NamedTuple):
    """One row a document."""

    probabilities: F32  # calibrated; a column for each of the model's labels
    best: I64
    confidence: F32
    abstention: U8
    known: F32  # share of the document's words that the model knows
    truncated: Bool
    terms: TermRows | None = None


def join_predictions(parts: Sequence[Predictions]) -> Predictions:
    if len(parts) == 1:
        return parts[0]
    *columns, terms = zip(*parts, strict=True)
    rows = None if terms[0] is None else join_rows(terms)
    return Predictions._make([*map(np.concatenate, columns), rows])
