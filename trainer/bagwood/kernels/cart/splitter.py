"""CART's search for one node's best split, over every distinct value of every feature.

The node's rows that share a code form a group, and a split is a choice of groups to send left.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bagwood.kernels.cart.impurity import Weights, impurity, quick_impurity
from bagwood.kernels.encode.gather import CATEGORY, IS_WIDE, KIND, MISSING_CODE, SLOT, CodeTable
from bagwood.kernels.jit import inline, kernel, subroutine
from bagwood.kernels.simd.bitset import ONE, popcount

MAX_EXHAUSTIVE_LEVELS = 14
# Differences below this share of a node's weight may be rounding.
_ROUNDING = 1e-11


class _Search(NamedTuple):
    """One feature's groups of rows, and the facts about the node that scoring a cut needs."""

    weights: Weights
    """(group, class)."""
    draws: NDArray[np.int64]
    """(group,)."""
    total: Weights
    total_draws: int
    minbucket: int
    information: bool
    entropies: Weights
    slack: float


@inline
def _try_cut(search: _Search, left: Weights, draws: int, bar: float) -> float:
    """The cut's impurity; infinite if it is barred, or clearly above `bar`."""
    if min(draws, search.total_draws - draws) < search.minbucket:
        return np.inf
    if (
        quick_impurity(left, search.total, search.information, search.entropies)
        > bar + search.slack
    ):
        return np.inf
    return impurity(left, search.total, search.information)


@subroutine
def _scan(search: _Search, order: NDArray[np.int64], bar: float, sides: NDArray[np.bool_]) -> float:
    """Sends each prefix of `order` left. A cut under `bar` lowers it, and is marked in `sides`."""
    left, draws, best_size = np.zeros(len(search.total)), 0, 0
    for size in range(1, len(order)):
        group = order[size - 1]
        draws += search.draws[group]
        for label in range(len(left)):
            left[label] += search.weights[group, label]
        found = _try_cut(search, left, draws, bar)
        if found < bar:
            bar, best_size = found, size
    if best_size:
        for place in range(len(order)):
            sides[order[place]] = place < best_size
    return bar


@subroutine
def _all_subsets(search: _Search, n_groups: int, bar: float, sides: NDArray[np.bool_]) -> float:
    """As `_scan`, for every subset, in Gray code order so that each step moves one group."""
    left, draws, subset, best = np.zeros(len(search.total)), 0, 0, 0
    for count in range(1, 1 << (n_groups - 1)):
        group = popcount(np.uint64(~count & (count - 1)))
        subset ^= 1 << group
        sign = 1 if (subset >> group) & 1 else -1
        draws += sign * search.draws[group]
        for label in range(len(left)):
            left[label] += sign * search.weights[group, label]
        found = _try_cut(search, left, draws, bar)
        if found < bar:
            bar, best = found, subset
    if best:
        for place in range(n_groups):
            sides[place] = (best >> place) & 1
    return bar


@subroutine
def _order_by_share(search: _Search, n_groups: int, label: int) -> NDArray[np.int64]:
    shares = np.empty(n_groups)
    for group in range(n_groups):
        shares[group] = search.weights[group, label] / search.weights[group].sum()
    return np.argsort(shares, kind="mergesort")


@inline
def _split_levels(search: _Search, n_groups: int, bar: float, sides: NDArray[np.bool_]) -> float:
    n_classes = len(search.total)
    if n_classes > 2 and n_groups <= MAX_EXHAUSTIVE_LEVELS:
        return _all_subsets(search, n_groups, bar, sides)
    for label in range(n_classes if n_classes > 2 else 1):
        if search.total[label] > 0:
            bar = _scan(search, _order_by_share(search, n_groups, label), bar, sides)
    return bar


@subroutine
def _group(
    column: NDArray[Any],
    rows: NDArray[np.uint32],
    seen: NDArray[np.uint64],
    group_of_code: NDArray[np.int32],
    codes: NDArray[np.int64],
    groups: NDArray[np.int32],
) -> int:
    """Lists the node's codes in order, and gives each row's place in that list. `seen` is zero."""
    for i in range(len(rows)):
        code = np.uint64(column[rows[i]])
        groups[i] = code
        seen[code >> np.uint64(6)] |= ONE << (code & np.uint64(63))
    n_groups = 0
    for word in range(len(seen)):
        while seen[word]:
            codes[n_groups] = 64 * word + popcount(~seen[word] & (seen[word] - ONE))
            group_of_code[codes[n_groups]] = n_groups
            seen[word] &= seen[word] - ONE
            n_groups += 1
    for i in range(len(rows)):
        groups[i] = group_of_code[np.uint64(groups[i])]
    return n_groups


@kernel
def best_split(
    table: CodeTable,
    rows: NDArray[np.uint32],
    y: NDArray[np.int32],
    draws: NDArray[np.int64],
    weights: Weights,
    total: Weights,
    minbucket: int,
    information: bool,
    entropies: Weights,
) -> tuple[int, float, NDArray[np.int64], NDArray[np.bool_]]:
    """Chooses the split of one node of a CART tree.

    `y`, `draws` and `weights` go with `rows`, and `total` is the weight in each class. `entropies`
    is from `whole_entropies` if all weights are whole numbers, and is otherwise empty.

    Returns the feature (-1 if none helps), the gain, the node's codes, and which of them go left.
    """
    facts = table.facts
    n_codes = facts[:, MISSING_CODE].max() + 1
    room = min(len(rows), n_codes)
    search = _Search(
        np.empty((room, len(total))),
        np.empty(room, np.int64),
        total,
        draws.sum(),
        minbucket,
        information,
        entropies,
        _ROUNDING * total.sum(),
    )
    seen, group_of_code = np.zeros(n_codes // 64 + 1, np.uint64), np.empty(n_codes, np.int32)
    codes, groups = np.empty(room, np.int64), np.empty(len(rows), np.int32)
    sides, ascending = np.empty(room, np.bool_), np.arange(room)
    own = impurity(np.zeros(len(total)), total, information)
    best, best_gain, best_codes, best_sides = -1, search.slack, codes[:0], sides[:0]
    for feature in range(len(facts)):
        slot, missing = facts[feature, SLOT], facts[feature, MISSING_CODE]
        words = seen[: missing // 64 + 1]
        if facts[feature, IS_WIDE]:
            n_groups = _group(table.wide[slot], rows, words, group_of_code, codes, groups)
        else:
            n_groups = _group(table.narrow[slot], rows, words, group_of_code, codes, groups)
        search.weights[:n_groups] = 0
        search.draws[:n_groups] = 0
        for i in range(len(rows)):
            search.weights[np.uint64(groups[i]), np.uint64(y[i])] += weights[i]
            search.draws[np.uint64(groups[i])] += draws[i]
        bar = own - best_gain + search.slack
        if facts[feature, KIND] == CATEGORY:
            found = _split_levels(search, n_groups, bar, sides)
        else:
            found = _scan(search, ascending[:n_groups], bar, sides)
            if codes[n_groups - 1] == missing:
                missing_first = ascending[:n_groups].copy()
                for group in range(n_groups):
                    missing_first[group] = (group + n_groups - 1) % n_groups
                found = _scan(search, missing_first, found, sides)
        if found < bar and own - found > best_gain:
            best, best_gain = feature, own - found
            best_codes, best_sides = codes[:n_groups].copy(), sides[:n_groups].copy()
    return best, best_gain, best_codes, best_sides
