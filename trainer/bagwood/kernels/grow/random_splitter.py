"""The splitter of extra trees: it draws one cut for each feature, and keeps the best of them.

It needs no histogram, and works on eight features at a time, so that their cache misses overlap.
Each row gets a bit for each of the eight cuts, and the criterion scores them all in one pass.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bagwood.kernels.encode.gather import CATEGORY, CodeTable
from bagwood.kernels.encode.ranges import ValueRanges, codes_around, value_ranges
from bagwood.kernels.grow.criterion import SMALL_NODE, Criterion, NodeStats, goes_right
from bagwood.kernels.grow.cut import FAR, NO_GAIN, best_lane
from bagwood.kernels.grow.missing import (
    MISSING_LEFT,
    MISSING_RIGHT,
    NONE_MISSING,
    lower_missing,
    place_missing,
)
from bagwood.kernels.grow.node import NodeRows
from bagwood.kernels.grow.splitter import (
    Split,
    SplitLimits,
    Splitter,
    least_weight,
    peek_feature,
    pick_place,
)
from bagwood.kernels.jit import inline, inline_once, method, subroutine
from bagwood.kernels.rng import mix, next_below, next_bits, next_fraction
from bagwood.kernels.simd.lanes import LANES, Lanes, count_from, fill, minimum, where
from bagwood.kernels.simd.moves import aligned_zeros, load, store
from bagwood.kernels.simd.span import Span, prefetch, tail
from bagwood.kernels.simd.steps import lane_starts


class RandomCuts(NamedTuple):
    """Up to eight features of one node, which `Splitter.tried` names, with a cut of each."""

    codes: Span
    """(lane, row): the rewritten codes."""
    missing: Span
    low: Span
    high: Span
    cut: Span
    """These four are as in `Split`."""
    threshold: Span
    """The value that was drawn."""
    first: Span
    choices: Span
    """While a threshold is looked up: the first place that it may have, and how many."""
    ranges: ValueRanges


class RandomSplitter(Splitter):
    """Cuts a number uniformly between its least and greatest value in the node."""

    @staticmethod
    def room_maker(table: CodeTable) -> Callable[[int], RandomCuts]:
        ranges = value_ranges(table.decoded, table.starts)

        def room(size: int) -> RandomCuts:
            integers = aligned_zeros(LANES * (size + LANES), *[LANES] * 4)
            places = np.empty((2, LANES), np.int64)
            return RandomCuts._make([*integers, np.empty(LANES), *places, ranges])

        return room

    @method
    def threshold_place(self) -> float:
        # A uniform cut that fell between two values is equally likely to be anywhere between them.
        return next_fraction(self.random_state)


@inline_once
def find_random_split(
    splitter: Splitter, criterion: Criterion, rows: NodeRows, node: NodeStats
) -> Split:
    """Chooses the best of `max_features` random cuts. Drawing goes on while all are constant."""
    cuts, kept, sides = splitter.room, splitter.codes, splitter.other_codes
    best = Split(-1, NO_GAIN, 0, NONE_MISSING, 0, FAR, kept, sides)
    n_drawn, n_wanted, any_varied = 0, splitter.limits.max_features, False
    splitter.begin_search(rows)
    while n_drawn < n_wanted:
        n_drawn, n_cuts = _gather_features(splitter, rows, n_drawn, n_wanted)
        if not n_cuts:
            n_wanted = min(n_wanted + (not any_varied), len(splitter.order))
            continue
        any_varied = True
        part = splitter.node_of_codes(node, cuts.codes)
        _draw_cuts(splitter, part, n_cuts)
        _mark_sides(cuts, part.size, n_cuts, sides)
        left_weight = criterion.sum_sides(part, sides)
        gains = criterion.gains(part, left_weight, best.gain)
        allowed = _is_allowed(splitter.limits, rows, part.size, sides, left_weight)
        gain, lane = best_lane(where(allowed, gains, NO_GAIN), count_from(0), best.gain)
        if gain != NO_GAIN:
            for i in lane_starts(part.size):
                store(kept, i, load(_codes_of(cuts, lane, part.size), i))
            splitter.keep_node()
            feature, low, high = splitter.tried[lane], cuts.low[lane], cuts.high[lane]
            best = Split(feature, gain, cuts.cut[lane], cuts.missing[lane], low, high, kept, sides)
    splitter.end_search(rows, best)
    return best


@inline
def _codes_of(cuts: RandomCuts, lane: int, size: int) -> Span:
    return tail(cuts.codes, lane * ((size + LANES - 1) & -LANES))


@inline_once
def _gather_features(
    splitter: Splitter, rows: NodeRows, n_drawn: int, n_wanted: int
) -> tuple[int, int]:
    """Draws until eight features vary. Returns the new `n_drawn`, and how many vary."""
    table, cuts, order, size, lane = splitter.table, splitter.room, splitter.order, rows.size, 0
    while n_drawn < n_wanted and lane < LANES:
        pick = pick_place(splitter.random_state, order, n_drawn)
        feature = order[pick]
        order[pick], order[n_drawn] = order[n_drawn], feature
        n_drawn += 1
        if rows.start < splitter.constant_until[feature]:
            continue
        if size > max(table.cached_up_to, SMALL_NODE) and n_drawn < n_wanted:
            upcoming = peek_feature(splitter.random_state, order, n_drawn)
            table.prefetch_codes(upcoming, rows.ids, size)
        low, high = splitter.read_codes(feature, rows, _codes_of(cuts, lane, size))
        splitter.tried[lane], cuts.low[lane], cuts.high[lane] = feature, low, high
        prefetch(table.decoded, table.starts[feature] + low)
        prefetch(table.decoded, table.starts[feature] + high)
        # A branch here would keep the next feature waiting for these codes.
        splitter.constant_until[feature] = (rows.start + size) * (low == high)
        lane += low != high
    return n_drawn, lane


@inline_once
def _draw_cuts(splitter: Splitter, node: NodeStats, n_cuts: int) -> None:
    """Draws a side for each feature's missing values and a threshold, and finds its code."""
    table, cuts, state = splitter.table, splitter.room, splitter.random_state
    for lane in range(n_cuts):
        feature, codes = splitter.tried[lane], _codes_of(cuts, lane, node.size)
        low, high, side = cuts.low[lane], cuts.high[lane], NONE_MISSING
        if table.kind(feature) == CATEGORY:
            _deal_levels(codes, node.size, state)
            low = high = 0
        elif high == table.missing_code(feature):
            side = MISSING_RIGHT + int(np.int64(next_below(state, 2)))
            high = lower_missing(codes, node.size, low, high, codes)
            place_missing(node, codes, low, high, side, codes)
        cuts.missing[lane], cuts.low[lane], cuts.high[lane] = side, low, high
        first, last = table.starts[feature] + low, table.starts[feature] + high
        share = next_fraction(state)
        cuts.threshold[lane] = table.decoded[first] * (1 - share) + table.decoded[last] * share
        least, most = codes_around(cuts.ranges, feature, cuts.threshold[lane])
        least, most = min(max(least, low), high), min(max(most, low), high)
        cuts.first[lane], cuts.choices[lane] = table.starts[feature] + least, most - least + 1
    _search(table.decoded, cuts, n_cuts)
    for lane in range(n_cuts):
        low, high = cuts.low[lane], cuts.high[lane]
        cut = min(cuts.first[lane] - table.starts[splitter.tried[lane]], high - 1)
        # Beside a single value, the cut sets the missing ones apart.
        cuts.cut[lane] = cut if low < high else low - (cuts.missing[lane] == MISSING_LEFT)


@inline
def _search(values: Span, cuts: RandomCuts, n_cuts: int) -> None:
    """Raises each `first` to the last choice that is not above its threshold, all in step."""
    most = 1
    for lane in range(n_cuts):
        most = max(most, cuts.choices[lane])
    while most > 1:
        most -= most >> 1
        for lane in range(n_cuts):
            first, half = cuts.first[lane], cuts.choices[lane] >> 1
            cuts.first[lane] = first + half * (values[first + half] <= cuts.threshold[lane])
            cuts.choices[lane] -= half


@subroutine
def _deal_levels(codes: Span, size: int, state: Span) -> None:
    """Replaces each level, the missing one too, by a random 0 or 1. Both will occur."""
    seed, n_right = np.uint64(0), 0
    while n_right == 0 or n_right == size:
        seed, n_right = next_bits(state), 0
        for i in range(size):
            n_right += _coin(seed, codes[i])
    for i in range((size + LANES - 1) & -LANES):
        codes[i] = _coin(seed, codes[i])


@inline
def _coin(seed: np.uint64, level: int) -> int:
    return int(np.int64(mix(seed + np.uint64(level)) >> np.uint64(63)))


@inline_once
def _mark_sides(cuts: RandomCuts, size: int, n_cuts: int, sides: Span) -> None:
    """Fills `sides` as `goes_right` reads it. In the unused lanes, every row goes left."""
    for lane in range(n_cuts, LANES):
        cuts.cut[lane] = FAR
    for i in lane_starts(size):
        marks = fill(0)
        for lane in range(LANES):
            codes = load(_codes_of(cuts, lane, size), i)
            marks += where(codes > cuts.cut[lane], fill(1 << lane), 0)
        store(sides, i, marks)


@inline_once
def _is_allowed(
    limits: SplitLimits, rows: NodeRows, size: int, sides: Span, left_weight: Lanes
) -> Lanes:
    """Which of eight cuts leave enough rows and enough weight on both sides."""
    n_right = fill(1)
    if limits.min_samples_leaf > 1:
        n_right = fill(0)
        for i in range(size):
            n_right += where(goes_right(sides, i), fill(1), 0)
    has_rows = minimum(n_right, size - n_right) > limits.min_samples_leaf - 1
    lighter = minimum(left_weight, rows.weight - left_weight)
    return has_rows & (lighter > least_weight(limits, rows) - 1)
