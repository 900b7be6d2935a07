"""Finds the best place to cut one list of codes: those at or below the cut go left.

A small node tries each row's code, eight at a time. A larger one fills a histogram whose buckets
cover just the node's range of codes, so that resolution rises as nodes shrink.
"""

import numpy as np

from bagwood.kernels.grow.score import Node, gains, plane_pitch
from bagwood.kernels.grow.workspace import BATCH, SMALL_NODE, SQUARED_ERROR, Sums
from bagwood.kernels.jit import stage, step
from bagwood.kernels.simd.lanes import (
    LANES,
    Lanes,
    bits,
    count_from,
    fill,
    float_bits,
    highest,
    lowest,
    maximum,
    minimum,
    running_sums,
    total,
    where,
)
from bagwood.kernels.simd.moves import load, store
from bagwood.kernels.simd.span import Span, tail

NO_GAIN = -1e30
FAR = 2**30
_POINT = 16
"""Buckets per code are counted in fixed point, with this many binary places."""


@step
def _sum_small(node: Node, sums: Sums, codes: Span, cuts: Lanes) -> Lanes:
    """Fills `sums.left` and returns the weight on the left."""
    weight = fill(0)
    if node.criterion == SQUARED_ERROR:
        amount = fill(0)
        for i in range(node.size):
            goes_right = codes[i] > cuts
            weight += where(goes_right, 0, fill(sums.weights[i]))
            amount += where(goes_right, 0, fill(sums.amounts[i]))
        store(sums.left, 0, amount)
        return weight
    # A class's last row leaves the running sum in its plane, and differences give the rest.
    for i in range(node.size):
        entry = tail(sums.by_class, 3 * i)
        weight += where(codes[entry[0]] > cuts, 0, fill(entry[1]))
        store(sums.left, entry[2], weight)
    earlier = fill(0)
    for plane in range(node.n_planes):
        running = load(sums.left, LANES * plane)
        store(sums.left, LANES * plane, running - earlier)
        earlier = running
    return weight


@step
def _fill_histogram(node: Node, sums: Sums, codes: Span, low: int, scale: int) -> None:
    histogram, slots, pitch = sums.histogram, sums.slots, plane_pitch(node.n_buckets)
    for first in range(0, node.size, BATCH):
        size = min(BATCH, node.size - first)
        weights, amounts = tail(sums.weights, first), tail(sums.amounts, first)
        if node.criterion == SQUARED_ERROR:
            for i in range(0, size, LANES):
                store(slots, i, (load(codes, first + i) - low) * scale >> _POINT)
            for i in range(size):
                slot = slots[i]
                histogram[slot] += amounts[i]
                histogram[slot + pitch] += weights[i]
        else:
            for i in range(0, size, LANES):
                buckets = (load(codes, first + i) - low) * scale >> _POINT
                store(slots, i, buckets + load(amounts, i))
            for i in range(size):
                histogram[slots[i]] += weights[i]


@step
def _sum_buckets(node: Node, sums: Sums, first: int) -> Lanes:
    """Moves eight buckets from the histogram onto `sums.left`, and returns the left's weight."""
    weight = running = fill(0)
    for plane in range(node.n_planes):
        at = plane_pitch(node.n_buckets) * plane + first
        running = running_sums(load(sums.histogram, at))
        running += sums.left[LANES * plane + LANES - 1]
        store(sums.histogram, at, fill(0))
        store(sums.left, LANES * plane, running)
        weight += running
    return running if node.criterion == SQUARED_ERROR else weight


@step
def best_cut(
    node: Node, sums: Sums, codes: Span, low: int, high: int, floor: float
) -> tuple[float, int, int]:
    """The gain (`NO_GAIN` unless above `floor`), the cut, and how many codes share a bucket."""
    best, places = fill(floor), fill(0)
    width, scale = high - low + 1, 1 << _POINT
    is_small = node.size <= SMALL_NODE and (node.size <= LANES or width > node.size)
    n_cuts = node.size if is_small else min(width, node.n_buckets)
    if not is_small:
        if width > node.n_buckets:
            scale = int(np.int64(np.uint32(node.n_buckets << _POINT) // np.uint32(width)))
        _fill_histogram(node, sums, codes, low, scale)
        for plane in range(node.n_planes):
            sums.left[LANES * plane + LANES - 1] = 0
    for first in range(0, n_cuts, LANES):
        if is_small:
            cuts = load(codes, first)
            on_left = _sum_small(node, sums, codes, cuts)
        else:
            cuts = count_from(first)
            on_left = _sum_buckets(node, sums, first)
        gain = gains(node, sums, on_left, floor)
        better = gain > best
        best, places = where(better, gain, best), where(better, cuts, places)
    improved = best > floor
    if not bits(improved):
        return NO_GAIN, 0, 0
    # Floats that are not negative sort as their bits do.
    ranks = where(improved, maximum(float_bits(best), 0), -1)
    top = highest(ranks)
    gain_found = np.float64(np.int32(top).view(np.float32))
    place = lowest(where(ranks == top, places, FAR))
    if is_small:
        return gain_found, place, 1
    last_code = low + (((place + 1) << _POINT) - 1) // scale
    return gain_found, last_code, ((1 << _POINT) + scale - 1) // scale


@step
def clamp(codes: Span, size: int, low: int, high: int, clamped: Span) -> None:
    for i in range(0, size, LANES):
        store(clamped, i, minimum(maximum(load(codes, i), low), high))


@step
def neighbours(codes: Span, size: int, cut: int) -> tuple[int, int]:
    """The highest code that goes left, and the lowest that goes right."""
    below, above = fill(-FAR), fill(FAR)
    for i in range(0, size, LANES):
        lanes = load(codes, i)
        below = maximum(below, where(lanes > cut, -FAR, lanes))
        above = minimum(above, where(lanes > cut, lanes, FAR))
    return highest(below), lowest(above)


@step
def left_weight(codes: Span, size: int, cut: int, weights: Span) -> int:
    running = fill(0)
    for i in range(0, size, LANES):
        running += where(load(codes, i) > cut, 0, load(weights, i))
    return total(running)


@stage
def refine(
    node: Node, sums: Sums, codes: Span, gain: float, cut: int, blur: int, window: Span
) -> tuple[float, int]:
    """Looks inside the buckets on both sides of a cut, until each code has a bucket of its own."""
    while blur > 1:
        below, above = neighbours(codes, node.size, cut)
        low, high = below - blur, above + blur
        # Closing the gap between the two buckets leaves all the resolution for their insides.
        gap = above - below - 1
        for i in range(0, node.size, LANES):
            lanes = minimum(maximum(load(codes, i), low), high)
            store(window, i, where(lanes > below, lanes - gap, lanes))
        finer_gain, finer_cut, blur = best_cut(node, sums, window, low, high - gap, NO_GAIN)
        if finer_gain > gain:
            gain, cut = finer_gain, finer_cut + gap * (finer_cut > below)
    return gain, cut


@stage
def nth_code(codes: Span, size: int, low: int, high: int, rank: int) -> int:
    """The `rank`th lowest, counting from 1."""
    while low < high:
        middle = (low + high) >> 1
        at_or_below = fill(0)
        for i in range(0, size, LANES):
            at_or_below += where((load(codes, i) <= middle) & (count_from(i) < size), fill(1), 0)
        enough = total(at_or_below) >= rank
        low, high = (low, middle) if enough else (middle + 1, high)
    return low
