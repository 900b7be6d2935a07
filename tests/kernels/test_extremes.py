"""Sifting a long column keeps the very values that sorting all of it does."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from bagwood.errors import BagwoodError
from bagwood.kernels.encode import summary

N_ROWS = 250_000


def long_table():
    random = np.random.default_rng(0)
    normal = random.normal(size=N_ROWS)
    powers = np.ldexp(random.choice([-1.0, 1.0], N_ROWS), random.integers(-30, 30, N_ROWS))
    is_late, is_rare = np.arange(N_ROWS) > 100_000, random.random(N_ROWS) < 0.01
    columns = [
        normal,
        np.sort(normal),
        np.where(is_rare, powers, normal * powers),
        np.where(is_rare, random.choice([0.0, -0.0, 5e-324, -5e-324], N_ROWS), normal),
        np.where(is_rare & is_late, np.nan, normal),
        np.where(is_rare & is_late, 1e6 * normal, normal),
        np.where(is_late, normal, 0),
        normal.round(4),
    ]
    return np.column_stack(columns)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64])
def test_the_summary_is_that_of_a_whole_sort(dtype, monkeypatch):
    X = (np.nan_to_num(long_table()) * 1e6 if dtype == np.int64 else long_table()).astype(dtype)
    sifted = summary._rows_to_sort(X, list(range(8)))
    assert {0, 3, 4, 5} <= set(sifted) <= {0, 2, 3, 4, 5}
    assert sifted[0].mean() < 0.05
    found = summary.summarise(X, 0, N_ROWS, np.zeros(8, int))
    monkeypatch.setattr(summary, "_FIRST_ROWS", N_ROWS)
    for ours, sorted_whole in zip(
        found, summary.summarise(X, 0, N_ROWS, np.zeros(8, int)), strict=True
    ):
        assert_array_equal(ours, sorted_whole)


@pytest.mark.parametrize("value", [np.inf, -np.inf])
def test_a_late_infinity_is_refused(value):
    X = long_table()[:, :1]
    X[200_001] = value
    with pytest.raises(BagwoodError, match="holds infinity"):
        summary.summarise(X, 0, N_ROWS, np.zeros(1, int))
