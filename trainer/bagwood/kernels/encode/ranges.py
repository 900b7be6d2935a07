"""Narrows down the code of any value in one step, so that a search for it is short.

Each feature's values are divided into ranges of equal width, about one for every four codes.
"""

from typing import NamedTuple

import numpy as np

from bagwood.kernels.jit import inline, kernel
from bagwood.kernels.simd.span import Span, spans, tail

_CODES_PER_RANGE = 4


class ValueRanges(NamedTuple):
    starts: Span
    """As in `Codebook`."""
    scales: Span
    """For each feature, its least value and then its ranges per unit."""
    below: Span
    """For each range and one more, the highest code in an earlier range, or else 0."""


def value_ranges(decoded: Span, starts: Span) -> ValueRanges:
    scales = np.zeros(2 * len(starts))
    below = np.empty(len(decoded) // _CODES_PER_RANGE + len(scales), np.uint16)
    _fill(decoded, ranges := ValueRanges(starts, scales, below))
    return ranges


@inline
def codes_around(ranges: ValueRanges, feature: int, value: float) -> tuple[int, int]:
    """Bounds the highest code whose value is not above `value`. Both ends are included."""
    below = tail(_below(ranges, feature), _range_of(ranges, feature, value))
    return int(np.int64(below[0])), int(np.int64(below[1]))


@inline
def _below(ranges: ValueRanges, feature: int) -> Span:
    return tail(ranges.below, ranges.starts[feature] // _CODES_PER_RANGE + 2 * feature)


@inline
def _last_range(ranges: ValueRanges, feature: int) -> int:
    return (ranges.starts[feature + 1] - ranges.starts[feature]) // _CODES_PER_RANGE


@inline
def _range_of(ranges: ValueRanges, feature: int, value: float) -> int:
    """It never falls as the value rises. Where extreme values make the place NaN, it is 0."""
    place = (value - ranges.scales[2 * feature]) * ranges.scales[2 * feature + 1]
    return int(min(place, _last_range(ranges, feature))) if place > 0 else 0


@kernel
def _fill(decoded: Span, ranges: ValueRanges) -> None:
    decoded, ranges = spans(decoded), spans(ranges)
    for feature in range(len(ranges.starts) - 1):
        values, below = tail(decoded, ranges.starts[feature]), _below(ranges, feature)
        top = ranges.starts[feature + 1] - ranges.starts[feature] - 2
        n_ranges, code = _last_range(ranges, feature) + 1, 0
        if top > 0:
            ranges.scales[2 * feature] = values[0]
            ranges.scales[2 * feature + 1] = n_ranges / (values[top] - values[0])
        for part in range(n_ranges + 1):
            while code < top and _range_of(ranges, feature, values[code + 1]) < part:
                code += 1
            below[part] = code
