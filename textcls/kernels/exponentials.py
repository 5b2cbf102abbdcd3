"""An exponential that is compiled to take many values at once, as the C library's is not."""

import numpy as np

from textcls.kernels.arrays import F32
from textcls.kernels.compiling import kernel

_LIMIT = np.float32(70)  # short of overflow, and of subnormal floats, which are slow
_LOG2_E = np.float32(1 / np.log(2))
# ln 2 in two parts. The first has so few bits that its multiples are exact.
_LN2_HIGH = np.float32(355 / 512)
_LN2_LOW = np.float32(np.log(2) - 355 / 512)
_TAYLOR = tuple(np.float32(1 / n) for n in (5040, 720, 120, 24, 6, 2, 1, 1))


@kernel
def exponentiate(values: F32) -> None:
    """Replace each x of a contiguous array by e^x, as 2^n times a short series."""
    flat = values.reshape(-1)
    for i in range(len(flat)):
        x = min(max(flat[i], -_LIMIT), _LIMIT)
        n = np.rint(x * _LOG2_E)
        rest, series = x - n * _LN2_HIGH - n * _LN2_LOW, np.float32(0)
        for coefficient in _TAYLOR:
            series = series * rest + coefficient
        flat[i] = series * np.int32(np.int32(n) + 127 << 23).view(np.float32)
