import numpy as np
import pytest

from textcls.kernels.positions import count_set, positions


@pytest.mark.parametrize("share", [0, 0.02, 0.5, 1])
def test_positions_and_counts_equal_numpys_at_every_length(share):
    random = np.random.default_rng(0)
    for size in range(200):
        flags = random.random(size) < share
        assert positions(flags).tolist() == np.flatnonzero(flags).tolist()
        start, end = sorted(random.integers(0, size + 1, 2).tolist())
        assert count_set(flags, start, end) == flags[start:end].sum()
