"""The partition that Kafka's Java client gives a key, for a batch at a time."""

from collections.abc import Sequence

import numpy as np

from textcls.kernels.arrays import I64, U8
from textcls.kernels.compiling import kernel

_MASK = 0xFFFFFFFF
_MULTIPLIER = 0x5BD1E995
_SEED = 0x9747B28C


@kernel
def _murmur2(data: U8, lengths: I64, out: I64) -> None:
    start = 0
    for row, length in enumerate(lengths):
        end = start + length
        digest = _SEED ^ length
        while start < end:
            word = 0
            for i in range(min(4, end - start)):
                word |= int(data[start + i]) << 8 * i
            if end - start >= 4:
                word = word * _MULTIPLIER & _MASK
                word = (word ^ word >> 24) * _MULTIPLIER & _MASK
                digest = (digest * _MULTIPLIER & _MASK) ^ word
            else:
                digest = (digest ^ word) * _MULTIPLIER & _MASK
            start = min(start + 4, end)
        digest = (digest ^ digest >> 13) * _MULTIPLIER & _MASK
        out[row] = (digest ^ digest >> 15) & 0x7FFFFFFF


def key_partitions(keys: Sequence[bytes | None], partitions: int) -> list[int | None]:
    """Return each key's partition; None, which leaves the choice free, for a null key."""
    present = [key or b"" for key in keys]
    digests = np.empty(len(keys), np.int64)
    lengths = np.fromiter(map(len, present), np.int64, len(keys))
    _murmur2(np.frombuffer(b"".join(present), np.uint8), lengths, digests)
    chosen = (digests % partitions).tolist()
    return [None if key is None else place for key, place in zip(keys, chosen, strict=True)]
