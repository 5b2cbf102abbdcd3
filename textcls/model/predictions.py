"""What a model says of a batch."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from textcls.features.rows import TermRows, join_rows
from textcls.kernels.arrays import F32, I32, I64, U8, Bool


class Abstention(IntEnum):
    """Why a label message carries no label."""

    NONE = 0
    EMPTY = 1
    NO_KNOWN_TERMS = 2
    LOW_CONFIDENCE = 3
    UNFAMILIAR = 4
    FORBIDDEN = 5

    @property
    def reason(self) -> str | None:
        return self.name.lower() if self else None


class Predictions(NamedTuple):
    """One row a document."""

    probabilities: F32  # calibrated; a column for each class, which come first among the labels
    best: I64  # the label that is given, or the likeliest of them; else the one that came nearest
    confidence: F32
    abstention: U8
    known: F32  # share of the document's words that the model knows
    truncated: Bool
    terms: TermRows | None = None
    given: Bool | None = None  # a multi-label model's labels, unless it abstains
    ruled: I32 | None = None  # for each label: the keyword that forced it, negative if it forbade


def join_predictions(parts: Sequence[Predictions]) -> Predictions:
    if len(parts) == 1:
        return parts[0]

    def join(column: Any) -> Any:
        if column[0] is None:
            return None
        return (join_rows if isinstance(column[0], TermRows) else np.concatenate)(column)

    return Predictions._make(map(join, zip(*parts, strict=True)))
