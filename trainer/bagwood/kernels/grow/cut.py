"""Finds the best place to cut one list of codes: those at or below the cut go left.

A small node tries each row's code, eight at a time. A larger one fills a histogram whose buckets
cover just the node's range of codes, so that resolution rises as nodes shrink.
"""

from typing import NamedTuple

import numpy as np

from bagwood.kernels.grow.criterion import EVERY_CODE, SCALE_BITS, SMALL_NODE, Criterion, NodeStats
from bagwood.kernels.jit import inline, subroutine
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
    total,
    where,
)
from bagwood.kernels.simd.moves import load, store
from bagwood.kernels.simd.span import Span
from bagwood.kernels.simd.steps import lane_starts

NO_GAIN = -1e30
FAR = 2**30
"""It lies beyond every code."""


class Candidate(NamedTuple):
    """A feature that is offered for cutting."""

    codes: Span
    """One for each of the node's rows. They run from `low` to `high`, but for missing values."""
    low: int
    high: int
    floor: float
    """The gain that a cut has to beat."""
    has_missing: bool
    """Whether some codes are above `high`. Those rows are then tried on each side of every cut."""
    lowered: Span
    """If so, the codes again, with `low - 1` for those rows."""
    start: int
    stop: int
    """With those rows on the right, a cut is at or above `start`. On the left, below `stop`."""
    is_counted: bool
    """Whether the histogram is already filled, with a bucket for each code."""


class Cut(NamedTuple):
    gain: float
    """It is `NO_GAIN` if no cut beats the candidate's floor."""
    code: int
    missing_left: bool
    width: int
    """How many codes shared a bucket of the histogram."""


@inline
def best_cut(criterion: Criterion, node: NodeStats, candidate: Candidate) -> Cut:
    """Of equal cuts it takes the lowest, and at one cut it would rather send missing rows right."""
    codes, low, high, floor, has_missing, lowered, start, stop, is_counted = candidate
    best, places = fill(floor), fill(0)  # A place is twice the cut, plus 1 if missing rows go left.
    width, scale = high - low + 1, EVERY_CODE
    is_small = node.size <= SMALL_NODE and (node.size <= LANES or width > node.size)
    n_cuts = node.size if is_small else min(width, node.n_buckets)
    if not (is_small or is_counted):
        if width > node.n_buckets:
            scale = int(np.int64(np.uint32(node.n_buckets << SCALE_BITS) // np.uint32(width)))
        criterion.fill_histogram(node, lowered if has_missing else codes, low, scale)
    if has_missing and not is_small:  # Cuts are then numbered by bucket.
        start, stop = (start - low) * scale >> SCALE_BITS, (stop - low) * scale >> SCALE_BITS
    for first in lane_starts(n_cuts):
        if is_small:
            cuts = load(codes, first)
            left_weight = criterion.sum_rows(node, codes, cuts)
        else:
            cuts = count_from(first)
            left_weight = criterion.sum_buckets(node, first)
        gain, tried = criterion.gains(node, left_weight, floor), cuts + cuts
        if has_missing:
            wins = (gain > best) & (start <= cuts)
            best, places = where(wins, gain, best), where(wins, tried, places)
            if is_small:
                left_weight = criterion.sum_rows(node, lowered, cuts)
            else:
                left_weight = criterion.add_missing(node, left_weight)
            gain = where(cuts < stop, criterion.gains(node, left_weight, floor), NO_GAIN)
            tried += 1
        best, places = where(gain > best, gain, best), where(gain > best, tried, places)
    gain_found, place = best_lane(best, places, floor)
    if is_small or gain_found == NO_GAIN:
        return Cut(gain_found, place >> 1, bool(place & 1), 1)
    last_code = min(low + ((((place >> 1) + 1) << SCALE_BITS) - 1) // scale, high)
    return Cut(gain_found, last_code, bool(place & 1), (EVERY_CODE + scale - 1) // scale)


@inline
def best_lane(gains: Lanes, places: Lanes, floor: float) -> tuple[float, int]:
    """Returns the highest gain above the floor, or else `NO_GAIN`, and its lowest place."""
    improved = gains > floor
    if not bits(improved):
        return NO_GAIN, 0
    # Floats that are not negative sort as their bits do.
    ranks = where(improved, maximum(float_bits(gains), 0), -1)
    top = highest(ranks)
    return np.float64(np.int32(top).view(np.float32)), lowest(where(ranks == top, places, FAR))


@inline
def clamp(codes: Span, size: int, low: int, high: int) -> None:
    """Raises the codes below `low` and lowers those above `high`, so no cut can fall among them."""
    for i in lane_starts(size):
        store(codes, i, minimum(maximum(load(codes, i), low), high))


@inline
def neighbours(codes: Span, size: int, cut: int) -> tuple[int, int]:
    """The highest code that goes left, and the lowest that goes right."""
    below, above = fill(-FAR), fill(FAR)
    for i in lane_starts(size):
        lanes = load(codes, i)
        below = maximum(below, where(lanes > cut, -FAR, lanes))
        above = minimum(above, where(lanes > cut, lanes, FAR))
    return highest(below), lowest(above)


@subroutine
def refine(
    criterion: Criterion, node: NodeStats, codes: Span, gain: float, cut: int, width: int, out: Span
) -> tuple[float, int]:
    """Improves a cut that was found between buckets of `width` codes, by looking inside those two.

    It repeats that until each code has a bucket of its own, and returns the gain and the cut.
    """
    while width > 1:
        below, above = neighbours(codes, node.size, cut)
        low, high = below - width, above + width
        # Closing the gap between the two buckets leaves all the resolution for their insides.
        gap = above - below - 1
        for i in lane_starts(node.size):
            lanes = minimum(maximum(load(codes, i), low), high)
            store(out, i, where(lanes > below, lanes - gap, lanes))
        closer = Candidate(out, low, high - gap, NO_GAIN, False, out, low, high, False)
        finer_gain, finer_cut, _, width = best_cut(criterion, node, closer)
        if finer_gain > gain:
            gain, cut = finer_gain, finer_cut + gap * (finer_cut > below)
    return gain, cut


@subroutine
def nth_code(node: NodeStats, codes: Span, low: int, high: int, rank: int, most: int) -> int:
    """Returns the `rank`th lowest code, from 1. A row counts as its weight, but at most `most`."""
    while low < high:
        middle = (low + high) >> 1
        at_or_below = fill(0)
        for i in lane_starts(node.size):
            at_or_below += where(load(codes, i) > middle, 0, minimum(load(node.weights, i), most))
        enough = total(at_or_below) >= rank
        low, high = (low, middle) if enough else (middle + 1, high)
    return low
