import numba
import numpy as np
import pytest

from bagwood.kernels.simd.lanes import bits, running_sums, set_first
from bagwood.kernels.simd.moves import load, store
from bagwood.kernels.simd.span import frozen, spans, tail


@numba.njit(boundscheck=True)
def read(array, start, index):
    return tail(spans(array), start)[index]


@numba.njit(boundscheck=True)
def sum_positives_first(array, start, out):
    lanes = load(spans(array), start)
    store(spans(out), 0, running_sums(set_first(lanes, lanes > 0)))
    return bits(lanes > 0)


@pytest.mark.parametrize(("start", "index"), [(0, 5), (2, 3), (2, -1), (6, 0)])
def test_bounds_checking_reaches_spans(start, index):
    assert read(np.arange(5), 2, 2) == 4
    with pytest.raises(IndexError):
        read(np.arange(5), start, index)


def test_lanes_agree_with_numpy_and_are_checked():
    array, out = np.random.default_rng(0).integers(-9, 9, 400, np.int32), np.empty(8, np.int32)
    for start in range(393):
        some = array[start : start + 8]
        assert sum_positives_first(array, start, out) == (some > 0) @ 2 ** np.arange(8)
        np.testing.assert_array_equal(out, np.r_[some[some > 0], some[some <= 0]].cumsum())
    with pytest.raises(IndexError):
        sum_positives_first(array, 393, out)


def test_freezing_leaves_the_original_writable():
    array = np.arange(3)
    assert np.shares_memory(frozen(array), array)
    assert array.flags.writeable and not frozen(array).flags.writeable
