"""What a model says of a batch."""

from dataclasses import dataclass
from enum import IntEnum

from textcls.features.rows import TermRows
from textcls.kernels.arrays import F32, I64, U8, Bool


class Abstention(IntEnum):
    """Why a label message carries no label. The name, in lower case, is its `reason`."""

    NONE = 0
    EMPTY = 1
    NO_KNOWN_TERMS = 2
    LOW_CONFIDENCE = 3
    UNFAMILIAR = 4


@dataclass(frozen=True, slots=True)
class Predictions:
    """One row a document."""

    probabilities: F32  # calibrated; a column for each of the model's labels
    best: I64
    confidence: F32
    abstention: U8
    known: F32  # share of the document's words that the model knows
    truncated: Bool
    terms: TermRows | None = None
