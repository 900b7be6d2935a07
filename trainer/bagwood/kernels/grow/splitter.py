"""The splitter: chooses a node's split. `find_split` draws features and keeps the best of them.

Missing values, categories and a smallest leaf are each handled by rewriting the node's codes, so
that choosing a cut only ever means choosing a number: the codes at or below it go left.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from bagwood.kernels.encode.gather import CATEGORY, CodeTable
from bagwood.kernels.grow.criterion import Criterion, NodeLevels, NodeStats
from bagwood.kernels.grow.cut import FAR, NO_GAIN, Candidate, best_cut, clamp, refine
from bagwood.kernels.grow.leaf_size import inner_codes, keep_leaves_large
from bagwood.kernels.grow.levels import chance_gain, order_levels, rank_rows
from bagwood.kernels.grow.missing import (
    MISSING_LEFT,
    MISSING_RIGHT,
    NONE_MISSING,
    count_missing,
    lower_missing,
    place_missing,
)
from bagwood.kernels.grow.node import NodeRows
from bagwood.kernels.jit import inline, inline_once, method
from bagwood.kernels.rng import next_below
from bagwood.kernels.simd.lanes import LANES, fill
from bagwood.kernels.simd.moves import aligned_zeros, store
from bagwood.kernels.simd.span import Span

_AS_GOOD = 1 - 1e-6
_WORTH_REFINING = 0.25


class SplitLimits(NamedTuple):
    """Which splits are tried. Each field is filled from the learner's parameter of its name."""

    max_features: int
    min_samples_leaf: int
    min_leaf_weight: float
    """This one is `min_weight_fraction_leaf` times the weight of the tree's sample."""
    is_monotonic: bool
    """If so, the missing rows alone may be allowed on the left of a cut and not on its right."""
    has_only_row_limit: bool
    """Whether nothing but `min_samples_leaf` rules out a cut. False with a custom splitter."""


class Split(NamedTuple):
    """The split that was chosen for a node."""

    feature: int
    """It is -1 if the node has no valid split."""
    gain: float
    cut: int
    missing: int
    """Where the node's missing values go, if the feature is ordered."""
    low: int
    high: int
    """Codes outside `low` to `high` stand for missing values."""
    codes: Span
    """The rewritten code of each row, which `cut` applies to."""
    spare: Span
    """Free room for as many codes."""


class Splitter(NamedTuple):
    """Finds each feature's best cut. A subclass may allow fewer cuts, in `rule_out_cuts`."""

    table: CodeTable
    limits: SplitLimits
    random_state: Span
    order: Span
    """The features, shuffled as they are drawn."""
    levels: NodeLevels
    constant_until: Span
    """Each feature has only one value in the nodes that start before this row of the sample."""
    codes: Span
    other_codes: Span
    lowered: Span
    """The codes of a feature with missing values, after those are moved below the others."""
    tried: Span
    """The feature of each of the eight cuts that are being scored."""
    room: Any = None
    """Whatever more working memory a subclass needs."""

    @staticmethod
    def room_maker(table: CodeTable) -> Callable[[int], Any]:
        """Does what all trees share, and returns what makes `room` for samples up to a size."""
        return lambda size: None

    @classmethod
    def for_sample(cls, table: CodeTable, limits: SplitLimits, size: int) -> Self:
        """Allocates a splitter that serves one tree after another, each of up to `size` rows."""
        n_features, n_codes = len(table.facts), table.most_levels + 1
        order, state = np.empty(n_features, np.int32), np.empty(1, np.uint64)
        zeros = aligned_zeros(n_features, *[size + LANES] * 3, LANES)
        by_row = max(size, n_codes) + LANES if table.most_levels else 0
        levels = NodeLevels(*aligned_zeros(by_row, by_row, *[n_codes + LANES] * 3))
        return cls(table, limits, state, order, levels, *zeros)

    @method
    def allows_every_cut(self) -> bool:
        """If so, `rule_out_cuts` is not called, and gaps and categories are quicker to search."""
        limits = self.limits
        return limits.min_samples_leaf == 1 and not (limits.min_leaf_weight or limits.is_monotonic)

    @method
    def rule_out_cuts(
        self, rows: NodeRows, node: NodeStats, codes: Span, low: int, high: int
    ) -> tuple[int, int]:
        """Clamps the codes so that only allowed cuts are left, and returns their new range."""
        n_rows, weight = self.limits.min_samples_leaf, least_weight(self.limits, rows)
        return keep_leaves_large(node, codes, low, high, n_rows, weight)

    @method
    def threshold_place(self) -> float:
        """Where a threshold lies between the two values beside its cut, from 0 to 1."""
        return 0.5

    # The rest is how a search reads the table. `kernels/sparse/splitters.py` overrides it.

    @method
    def begin_search(self, rows: NodeRows) -> None:
        """Is called before a node's first feature is read."""

    @method
    def read_codes(self, feature: int, rows: NodeRows, codes: Span) -> tuple[int, int]:
        """Returns the lowest and highest code. `codes` may stay unset until `node_of_codes`."""
        return self.table.gather_codes(feature, rows.ids, rows.size, codes)

    @method
    def node_of_codes(self, node: NodeStats, codes: Span) -> NodeStats:
        """The node to search the features just read in. It may have fewer rows, with equal sums."""
        return node

    @method
    def keep_node(self) -> None:
        """Is called when the features just read give the best split so far."""

    @method
    def end_search(self, rows: NodeRows, best: Split) -> None:
        """Leaves the criterion and `best.codes` as those of the node's real rows."""


@inline_once
def find_split(splitter: Splitter, criterion: Criterion, rows: NodeRows, node: NodeStats) -> Split:
    """Chooses the split of a node: the best among `max_features` features drawn at random.

    Features are compared by merit, which is their gain less what a category of many levels would
    gain by chance. Drawing goes on past `max_features` until some merit is not negative.
    """
    table, limits, order, size = splitter.table, splitter.limits, splitter.order, rows.size
    best = Split(-1, 0.0, 0, NONE_MISSING, 0, FAR, splitter.codes, splitter.other_codes)
    merit, enough, bucket_width, bounds = NO_GAIN, node.max_gain * _AS_GOOD, 1, (-FAR, FAR)
    allows_all, lowered = splitter.allows_every_cut(), splitter.lowered
    splitter.begin_search(rows)
    for n_drawn in range(len(order)):
        if not merit < enough or (n_drawn >= limits.max_features and merit >= 0):
            break
        feature = _draw_feature(splitter.random_state, order, n_drawn)
        if rows.start < splitter.constant_until[feature]:
            continue
        low, high = splitter.read_codes(feature, rows, best.spare)
        if low == high:
            splitter.constant_until[feature] = rows.start + size
            continue
        if size > table.cached_up_to and n_drawn + 1 < limits.max_features:
            upcoming = peek_feature(splitter.random_state, order, n_drawn + 1)
            table.prefetch_codes(upcoming, rows.ids, size)
        part = splitter.node_of_codes(node, best.spare)
        store(splitter.tried, 0, fill(feature))
        has_missing, is_counted, by_chance = False, False, 0.0
        if table.kind(feature) != CATEGORY:
            if high == table.missing_code(feature):
                has_missing, high = True, lower_missing(best.spare, part.size, low, high, lowered)
        elif high > low + 1 and size > 2:  # Two levels can be parted in only one way.
            n_levels, low, high, is_counted = order_levels(
                criterion, part, best.spare, low, high, splitter.levels, allows_all
            )
            by_chance = chance_gain(node, n_levels)
        # One search tries the missing rows on both sides, unless a limit needs one for each side.
        is_one_search, start, stop = allows_all, low, high
        if has_missing and not allows_all and limits.has_only_row_limit:
            n_missing, n_rows = count_missing(lowered, part.size, low), limits.min_samples_leaf
            is_one_search = n_rows <= min(n_missing, size - n_missing)
            if is_one_search:
                start, stop = inner_codes(part, best.spare, lowered, low, high, n_rows)
        side = MISSING_RIGHT if has_missing else NONE_MISSING
        both_sides = has_missing and is_one_search
        while True:
            codes, floor = best.spare, merit + by_chance
            candidate = Candidate(
                codes, low, high, floor, both_sides, lowered, start, stop, is_counted
            )
            if not is_one_search:
                candidate = _limited(splitter, rows, part, candidate, side)
            if is_one_search or candidate.low != candidate.high:
                cut = best_cut(criterion, part, candidate)
                if cut.gain != NO_GAIN:
                    missing = MISSING_LEFT if cut.missing_left else side
                    if is_counted:
                        rank_rows(splitter.levels, codes, part.size)
                    bounds = (-FAR, stop) if cut.missing_left else (candidate.start, FAR)
                    best = Split(feature, cut.gain, cut.code, missing, low, high, codes, best.codes)
                    merit, bucket_width = cut.gain - by_chance, cut.width
                    splitter.keep_node()
            if is_one_search or side != MISSING_RIGHT or not merit < enough:
                break
            side = MISSING_LEFT
    splitter.end_search(rows, best)
    if best.missing == MISSING_LEFT:
        lower_missing(best.codes, size, best.low, table.missing_code(best.feature), best.codes)
    return _refined(splitter, criterion, node, best, bucket_width, bounds)


@inline_once
def _draw_feature(state: Span, order: Span, n_drawn: int) -> int:
    """The first of equals wins, so the order is random even when all features are tried."""
    pick = pick_place(state, order, n_drawn)
    order[pick], order[n_drawn] = order[n_drawn], order[pick]
    return order[n_drawn]


@inline_once
def _limited(
    splitter: Splitter, rows: NodeRows, node: NodeStats, candidate: Candidate, side: int
) -> Candidate:
    """Rewrites the codes so that any missing rows are on this side, and every cut is allowed."""
    codes, low, high, floor, _, lowered = candidate[:6]
    if side != NONE_MISSING:
        stand_in = place_missing(node, lowered, low, high, side, codes)
        low, high = min(low, stand_in), max(high, stand_in)
    low, high = splitter.rule_out_cuts(rows, node, codes, low, high)
    return Candidate(codes, low, high, floor, False, lowered, low, high, False)


@inline_once
def _refined(
    splitter: Splitter,
    criterion: Criterion,
    node: NodeStats,
    best: Split,
    bucket_width: int,
    bounds: tuple[int, int],
) -> Split:
    """Finds the exact place of a strong split's cut. That of a weak one is noise.

    The cut stays within `bounds`, so that both leaves stay large enough.
    """
    gain, code = best.gain, best.cut
    if bucket_width > 1 and gain > _WORTH_REFINING * node.max_gain:
        store(splitter.tried, 0, fill(best.feature))
        clamp(best.codes, node.size, bounds[0], bounds[1])
        gain, code = refine(criterion, node, best.codes, gain, code, bucket_width, best.spare)
    return Split(best.feature, gain, code, *best[3:])


@inline
def least_weight(limits: SplitLimits, rows: NodeRows) -> int:
    """The least that a child may weigh, in the node's integer weights."""
    return math.ceil(min(limits.min_leaf_weight * (rows.weight / rows.real_weight), FAR))


@inline
def pick_place(state: Span, order: Span, n_drawn: int) -> int:
    """Draws the place in `order` of a feature that has not been drawn yet."""
    return n_drawn + int(np.int64(next_below(state, len(order) - n_drawn)))


@inline
def peek_feature(state: Span, order: Span, n_drawn: int) -> int:
    """The feature that will be drawn next."""
    saved = state[0]
    feature = order[pick_place(state, order, n_drawn)]
    state[0] = saved
    return feature
