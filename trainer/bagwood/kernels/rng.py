"""SplitMix64: our own generator, so that a forest depends on no library's version or CPU."""

import numpy as np
from numpy.typing import NDArray

from bagwood.kernels.jit import inline

_MASK = 2**64 - 1
_STEP = 0x9E3779B97F4A7C15
_FIRST = 0xBF58476D1CE4E5B9
_SECOND = 0x94D049BB133111EB


def derive_seed(*parts: int) -> np.uint64:
    """Mixes integers into a seed. Unlike a sum, (1, 2) and (2, 1) give unrelated seeds."""
    state = 0
    for part in parts:
        state = (state + int(part) + _STEP) & _MASK
        state = ((state ^ (state >> 30)) * _FIRST) & _MASK
        state = ((state ^ (state >> 27)) * _SECOND) & _MASK
        state ^= state >> 31
    return np.uint64(state)


@inline
def mix(value: np.uint64) -> np.uint64:
    """Scrambles 64 bits, so that similar inputs give unrelated outputs."""
    value = (value ^ (value >> np.uint64(30))) * np.uint64(_FIRST)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(_SECOND)
    return value ^ (value >> np.uint64(31))


@inline
def next_bits(state: NDArray[np.uint64]) -> np.uint64:
    """Returns 64 random bits and advances `state`, which starts as `np.full(1, seed, uint64)`."""
    state[0] += np.uint64(_STEP)
    return mix(state[0])


@inline
def next_below(state: NDArray[np.uint64], bound: int) -> np.uint64:
    """Returns a random integer from 0 to `bound - 1`, for a bound under 2**32.

    It is the top word of the product of 64 random bits and the bound.
    """
    bits, half, limit = next_bits(state), np.uint64(32), np.uint64(bound)
    low = ((bits & np.uint64(0xFFFFFFFF)) * limit) >> half
    return ((bits >> half) * limit + low) >> half


@inline
def next_fraction(state: NDArray[np.uint64]) -> float:
    """Returns a random number in [0, 1)."""
    return float(next_bits(state) >> np.uint64(11)) * 2.0**-53


@inline
def fraction_at(seed: np.uint64, place: int | np.int64) -> float:
    """Returns what `next_fraction` would after `place` earlier calls, without making them."""
    bits = mix(seed + (np.uint64(place) + np.uint64(1)) * np.uint64(_STEP))
    return float(bits >> np.uint64(11)) * 2.0**-53
