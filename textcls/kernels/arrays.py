"""Array types, and the decorator that compiles a kernel."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from textcls.errors import ModelFileError

Bool = NDArray[np.bool_]
F32 = NDArray[np.float32]
F64 = NDArray[np.float64]
I32 = NDArray[np.int32]
I64 = NDArray[np.int64]
U8 = NDArray[np.uint8]
U16 = NDArray[np.uint16]
U32 = NDArray[np.uint32]
U64 = NDArray[np.uint64]


def require(condition: object, part: str) -> None:
    """Refuse arrays that would send a kernel out of bounds."""
    if not condition:
        raise ModelFileError(f"invalid {part}")


def are_flat(*arrays: NDArray[Any]) -> bool:
    return all(array.ndim == 1 for array in arrays)


def are_indices(indices: NDArray[Any], size: int) -> bool:
    return indices.ndim == 1 and bool(((indices >= 0) & (indices < size)).all())


def offsets_of(lengths: ArrayLike) -> I64:
    return np.concatenate([np.zeros(1, np.int64), np.cumsum(lengths, dtype=np.int64)])


def are_offsets(offsets: I64, size: int) -> bool:
    """Say whether offsets rise from 0 to `size`."""
    return bool(
        offsets.ndim == 1
        and len(offsets)
        and offsets[0] == 0
        and offsets[-1] == size
        and (offsets[1:] >= offsets[:-1]).all()
    )
