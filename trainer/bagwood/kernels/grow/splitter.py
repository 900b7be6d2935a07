"""Draws features for a node and keeps the best cut among them.

Missing values, categories and a minimum leaf size are each a rewriting of the gathered codes, so
one search serves them all.
"""

from typing import NamedTuple

import numpy as np

from bagwood.kernels.encode.gather import (
    CATEGORY,
    FACTS,
    KIND,
    MISSING_CODE,
    Table,
    gather_codes,
    prefetch_codes,
)
from bagwood.kernels.grow.cut import FAR, NO_GAIN, best_cut, clamp, nth_code, refine
from bagwood.kernels.grow.levels import chance_gain, rank_levels
from bagwood.kernels.grow.score import Node
from bagwood.kernels.grow.workspace import Draws, Rules, Spare, Sums
from bagwood.kernels.jit import stage, step
from bagwood.kernels.rng import next_below
from bagwood.kernels.simd.lanes import LANES, fill, highest, maximum, where
from bagwood.kernels.simd.moves import load, store
from bagwood.kernels.simd.span import Span

NONE_MISSING, MISSING_RIGHT, MISSING_LEFT = range(3)

_AS_GOOD = 1 - 1e-6
_WORTH_REFINING = 0.25


class Split(NamedTuple):
    feature: int
    """-1 if the node has no valid split."""
    gain: float
    cut: int
    missing: int
    low: int
    high: int
    """Codes outside `low` to `high` stand for missing values."""


@stage
def _place_missing(
    node: Node, codes: Span, low: int, missing_code: int, side: int
) -> tuple[int, int]:
    """Moves missing values a bucket past one end. Returns their code, and the highest other."""
    top = fill(low)
    for i in range(0, node.size, LANES):
        top = maximum(top, where(load(codes, i) == missing_code, low, load(codes, i)))
    high = highest(top)
    gap = 1 if high - low + 2 <= node.n_buckets else 2 + (high - low) // (node.n_buckets - 4)
    stand_in = low - gap if side == MISSING_LEFT else high + gap
    for i in range(0, node.size, LANES):
        store(codes, i, where(load(codes, i) == missing_code, stand_in, load(codes, i)))
    return stand_in, high


@step
def _pick(draws: Draws, n_drawn: int) -> int:
    return n_drawn + int(np.int64(next_below(draws.state, len(draws.order) - n_drawn)))


@step
def _peek(draws: Draws, n_drawn: int) -> int:
    """The feature that will be drawn next."""
    state = draws.state[0]
    feature = draws.order[_pick(draws, n_drawn)]
    draws.state[0] = state
    return feature


@step
def find_split(
    table: Table,
    rules: Rules,
    node: Node,
    rows: Span,
    start: int,
    sums: Sums,
    draws: Draws,
    spare: Spare,
) -> tuple[Split, Span, Span]:
    """Returns the split, the codes that its cut applies to, and the other buffer of codes.

    A split's merit is its gain less its handicap. Drawing goes on until one has any.
    """
    codes, best_codes = spare.codes, spare.other_codes
    best, merit, blur = Split(-1, 0.0, 0, NONE_MISSING, 0, FAR), NO_GAIN, 1
    n_features, n_drawn, feature, side = len(draws.order), 0, 0, NONE_MISSING
    while merit < node.ceiling * _AS_GOOD:
        if side == MISSING_RIGHT:
            side = MISSING_LEFT
        elif n_drawn == n_features or (n_drawn >= rules.max_features and merit >= 0):
            break
        else:
            # The first of equals wins, and the order is random even when all features are tried.
            pick = _pick(draws, n_drawn)
            feature, side = draws.order[pick], NONE_MISSING
            draws.order[pick], draws.order[n_drawn] = draws.order[n_drawn], feature
            n_drawn += 1
            if start < draws.constant_until[feature]:
                continue
        low, high = gather_codes(table, feature, rows, node.size, codes)
        if low == high:
            draws.constant_until[feature] = start + node.size
            continue
        if node.size > table.by_row_up_to and n_drawn < rules.max_features:
            prefetch_codes(table, _peek(draws, n_drawn), rows, node.size)
        first, last, handicap = low, high, 0.0
        if table.facts[FACTS * feature + KIND] == CATEGORY:
            first, last = 0, rank_levels(node, sums, codes, spare) - 1
            handicap = chance_gain(node, last + 1)
        elif high == table.facts[FACTS * feature + MISSING_CODE]:
            side = max(side, MISSING_RIGHT)
            stand_in, high = _place_missing(node, codes, low, high, side)
            first, last = min(low, stand_in), max(high, stand_in)
        if rules.min_leaf > 1:
            first = nth_code(codes, node.size, first, last, rules.min_leaf)
            last = nth_code(codes, node.size, first, last, node.size - rules.min_leaf + 1)
            if first == last:
                continue
            clamp(codes, node.size, first, last, codes)
        gain, cut, cut_blur = best_cut(node, sums, codes, first, last, merit + handicap)
        if gain != NO_GAIN:
            best, merit, blur = (
                Split(feature, gain, cut, side, low, high),
                gain - handicap,
                cut_blur,
            )
            codes, best_codes = best_codes, codes
    # Where a split explains little, the exact place of its cut is noise.
    if blur > 1 and best.gain > _WORTH_REFINING * node.ceiling:
        gain, cut = refine(node, sums, best_codes, best.gain, best.cut, blur, codes)
        best = Split(best.feature, gain, cut, best.missing, best.low, best.high)
    return best, best_codes, codes
