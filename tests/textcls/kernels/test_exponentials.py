import numpy as np

from textcls.kernels.exponentials import exponentiate


def test_it_is_as_exact_as_float32_allows_and_alike_in_any_batch():
    powers = np.linspace(-70, 70, 100_003, dtype=np.float32)
    found, alone = powers.copy(), powers[::1001, None].copy()
    exponentiate(found)
    assert np.abs(found / np.exp(powers, dtype=np.float64) - 1).max() < 3e-7
    for row in alone:
        exponentiate(row)
    assert np.array_equal(alone[:, 0], found[::1001])


def test_extremes_stay_finite_and_positive():
    values = np.array([-np.inf, -1e30, 0, 1e30, np.inf], np.float32)
    exponentiate(values)
    assert values[2] == 1 and 0 < values[0] == values[1] < 1e-30 and 1e30 < values[4] < np.inf
