"""The `y` and the `sample_weight` that Python callers pass."""

from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from textcls.documents import Document, Truth, to_label, to_truth, truth_of
from textcls.errors import InputError
from textcls.inputs.frames import as_documents, as_flags, as_labels
from textcls.inputs.records import to_documents

_MOST_GROWTH = 10  # of a training set, by its weights


class Target(NamedTuple):
    truths: list[Truth | None]
    values: dict[str, Any]  # what the caller passed for each label
    is_matrix: bool = False  # then `values` has its columns, in order

    @classmethod
    def of(cls, y: object) -> Target:
        if y is None:
            raise InputError("this requires y to be passed, but the target y is None")
        y = y if hasattr(y, "__len__") or hasattr(y, "collect") else list(y)  # type: ignore[call-overload]
        if matrix := as_flags(y):
            flags, columns = matrix
            names = np.array([str(to_label(column)) for column in columns], object)
            truths = [truth_of(names[row]) for row in flags]
            return cls([*truths], dict(zip(names, columns, strict=True)), is_matrix=True)
        given = as_labels(y)
        items = (i for v in given for i in (v if isinstance(v, list | tuple | set) else [v]))
        return cls(list(map(to_truth, given)), {name: i for i in items if (name := to_label(i))})

    def attached(self, texts: object) -> list[Document]:
        documents = to_documents(as_documents(texts))
        if len(documents) != len(self.truths):
            raise InputError(
                f"there are {len(documents):,} documents but {len(self.truths):,} labels"
            )
        return [replace(d, label=truth) for d, truth in zip(documents, self.truths, strict=True)]


def repeated(documents: list[Document], sample_weight: Any) -> list[Document]:
    """Repeat each document as often as it counts. Copies stay together in cross-validation.

    >>> len(repeated([Document()] * 3, [0.2, 0.6, 0])), len(repeated([Document()] * 2, [2, 4]))
    (4, 6)
    """
    weights = np.asarray(sample_weight, np.float64)
    if weights.shape != (len(documents),):
        raise InputError(f"sample_weight has the shape {weights.shape}, not ({len(documents)},)")
    if not (np.isfinite(weights).all() and weights.min(initial=0) >= 0 and weights.any()):
        raise InputError("each sample_weight must be zero or more, and not all of them zero")
    unit = 1 if (weights == weights.round()).all() else weights[weights > 0].min()
    unit = max(unit, weights.mean() / _MOST_GROWTH)
    times = np.maximum((weights / unit).round(), weights > 0).astype(np.int64).tolist()
    return [document for document, n in zip(documents, times, strict=True) for _ in range(n)]
