"""Take a tree of dataclasses apart into a JSON manifest and plain arrays, and rebuild it."""

import hashlib
import math
from collections.abc import Iterator
from compression.zstd import ZstdFile
from typing import Any, get_args

import msgspec
import numpy as np
from numpy.typing import NDArray

from textcls.kernels.arrays import require

_ALIGNMENT = 64
# Each read is copied under the GIL, which a worker needs for labelling meanwhile.
_PIECE_BYTES = 2**20
# Far above any trained weight, and low enough that no sum of products overflows.
_LARGEST_FLOAT32 = 1e9


class _Place(msgspec.Struct):
    dtype: str
    shape: tuple[int, ...]
    offset: int


def pack(value: object) -> Iterator[bytes | memoryview]:
    """Yield the manifest, then the pieces of the block that holds the arrays."""
    pieces: list[bytes | memoryview] = []
    size = 0

    def place(array: NDArray[Any]) -> _Place:
        nonlocal size
        little = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
        start, padding = size, -array.nbytes % _ALIGNMENT
        pieces.extend((little.reshape(-1).view(np.uint8).data, bytes(padding)))
        size += array.nbytes + padding
        return _Place(little.dtype.str, array.shape, start)

    yield msgspec.json.encode(value, enc_hook=place, order="deterministic")
    yield from pieces


def content_hash(value: object) -> str:
    digest = hashlib.sha256()
    for piece in pack(value):
        digest.update(piece)
    return digest.hexdigest()


def unpack[T](manifest: bytes, block: ZstdFile, size: int, kind: type[T]) -> T:
    """Rebuild a value from a block of `size` bytes, with the array types that `kind` declares.

    Each array has memory of its own, so that one can be dropped and the others kept.
    """
    start = block.tell()

    def array(declared: Any, found: object) -> NDArray[Any]:
        place = msgspec.convert(found, _Place)
        element = get_args(declared)[-1]
        dtype = np.dtype((get_args(element) or (element,))[0])
        end = place.offset + math.prod(place.shape) * dtype.itemsize
        require(
            place.dtype == dtype.str
            and 0 < len(place.shape) <= 3
            and min(place.shape) >= 0
            and place.offset % _ALIGNMENT == 0
            and block.tell() - start <= place.offset <= end <= size,
            "array layout",
        )
        values = np.empty(place.shape, dtype)
        block.seek(start + place.offset)
        target = values.reshape(-1).view(np.uint8).data
        for at in range(0, len(target), _PIECE_BYTES):
            piece = target[at : at + _PIECE_BYTES]
            require(block.readinto(piece) == len(piece), "sizes")
        if dtype.kind == "f" and values.size:
            limit = _LARGEST_FLOAT32 if dtype == np.float32 else 1e30
            require(-limit <= float(values.min()) and float(values.max()) <= limit, "numbers")
        return values

    value = msgspec.json.decode(manifest, type=kind, dec_hook=array)
    require(block.seek(start + size) == start + size and not block.read(1), "sizes")
    return value
