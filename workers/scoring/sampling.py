"""Samples by id: every process picks the same documents, on every replay."""

import zlib
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray


def id_hashes(ids: Iterable[bytes]) -> NDArray[np.uint64]:
    """Hash ids, given as `str(id).encode()` so that `7` and `"7"` agree."""
    return np.fromiter(map(zlib.crc32, ids), np.uint64)


def sample(hashes: NDArray[np.uint64], purpose: str, share: float) -> NDArray[np.bool_]:
    return _fractions(hashes, purpose) < share if share else np.zeros(len(hashes), np.bool_)


def _fractions(hashes: NDArray[np.uint64], purpose: str) -> NDArray[np.float64]:
    """Spread hashes evenly over [0, 1), independently for each purpose."""
    # SplitMix64's finaliser: CRCs of ids that count upward are far from independent.
    mixed = hashes | np.uint64(zlib.crc32(purpose.encode()) << 32)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray((mixed >> np.uint64(11)) * 2.0**-53, np.float64)
