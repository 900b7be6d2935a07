"""Writes splits and leaves into a tree, turning cuts among codes into thresholds and levels."""

import numpy as np

from bagwood.kernels.encode.gather import CATEGORY, QUANTISED
from bagwood.kernels.grow.cut import neighbours
from bagwood.kernels.grow.missing import MISSING_LEFT, NONE_MISSING
from bagwood.kernels.grow.node import NodeRows
from bagwood.kernels.grow.splitter import Split, Splitter
from bagwood.kernels.grow.tree import CODED, LEAVES, LEVEL_SETS, LEVELS, SPLITS, USED, TreeArrays
from bagwood.kernels.jit import inline, inline_once, subroutine
from bagwood.kernels.simd.lanes import LANES, bits, fill, lowest, maximum, total, where
from bagwood.kernels.simd.moves import load, store
from bagwood.kernels.simd.sort import sort_first
from bagwood.kernels.simd.span import Span, tail
from bagwood.kernels.simd.steps import lane_starts

_CODE_BITS = 16
_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)


@inline_once
def start_tree(tree: TreeArrays, splitter: Splitter) -> None:
    """Wipes what the last tree left in the arrays."""
    for feature in range(len(splitter.order)):
        tree.used_feature[feature], tree.used_gain[feature] = 0, 0.0
        splitter.order[feature], splitter.constant_until[feature] = feature, 0
    for count in range(len(tree.filled)):
        tree.filled[count] = 0
    store(splitter.tried, 0, fill(0))


@inline
def add_leaf(tree: TreeArrays, weight: float) -> None:
    """Completes the leaf whose value the criterion has just written."""
    leaf = tree.filled[LEAVES]
    tree.feature[leaf + tree.filled[SPLITS]] = -1
    tree.leaf_weight[leaf] = min(weight, _LARGEST_FLOAT32)
    tree.filled[LEAVES] += 1


@inline_once
def add_split(
    tree: TreeArrays, splitter: Splitter, rows: NodeRows, split: Split, gain: float
) -> None:
    """Appends a split. If the node has no missing values, later ones will go the heavier way."""
    feature, left_weights = split.feature, fill(0)
    for i in lane_starts(rows.size):
        left_weights += where(load(split.codes, i) > split.cut, 0, load(rows.weights, i))
    missing_left = 2 * total(left_weights) >= rows.weight
    if splitter.table.kind(feature) == CATEGORY:
        missing_left = _add_levels(tree, splitter, rows, split, missing_left)
        threshold = np.nan
    else:
        threshold = _coded_threshold(split, rows.size)
        if split.missing != NONE_MISSING:
            missing_left = split.missing == MISSING_LEFT
    at = tree.filled[SPLITS]
    tree.feature[at + tree.filled[LEAVES]] = tree.split_feature[at] = feature
    tree.coded_split[tree.filled[CODED]] = at
    tree.filled[CODED] += np.isfinite(threshold)
    tree.threshold[at], tree.missing_left[at] = threshold, missing_left
    tree.used_feature[feature] = 1
    tree.used_gain[feature] += gain
    tree.filled[SPLITS] += 1


@inline
def _add_levels(
    tree: TreeArrays, splitter: Splitter, rows: NodeRows, split: Split, is_left_heavier: bool
) -> bool:
    """Lists the levels that go the other way from missing values, and returns if those go left.

    Levels beyond the room in `tree` are counted but not written.
    """
    size, own, missing_code = rows.size, split.spare, splitter.table.missing_code(split.feature)
    _, highest = splitter.table.gather_codes(split.feature, rows.ids, size, own)
    missing_on_left = 0
    for i in lane_starts(size):
        missing_on_left |= bits(
            (load(own, i) == missing_code) & (load(split.codes, i) <= split.cut)
        )
    missing_left = (missing_on_left != 0) | (is_left_heavier & (highest != missing_code))
    for i in lane_starts(size):  # The rows of the other side now pass for missing.
        goes_left = where(load(split.codes, i) <= split.cut, fill(1), 0)
        # No code is above the missing one. `where` alone would be a masked store, slow with AVX2.
        least = where(goes_left == int(missing_left), fill(missing_code), 0)
        store(own, i, maximum(load(own, i), least))
    listed, count = splitter.levels.scores, 0
    if size <= LANES:
        waiting = load(own, 0)
        while bits(waiting != missing_code):
            level = lowest(waiting)
            listed[count], count = level, count + 1
            waiting = where(waiting == level, missing_code, waiting)
    else:
        count = _list_distinct(own, size, missing_code, splitter.levels.weights, listed)
    for i in range(min(count, len(tree.levels) - tree.filled[LEVELS])):
        tree.levels[tree.filled[LEVELS] + i] = listed[i]
    tree.level_count[tree.filled[LEVEL_SETS]] = count
    tree.filled[LEVEL_SETS] += 1
    tree.filled[LEVELS] += count
    return missing_left


@subroutine
def _list_distinct(codes: Span, size: int, limit: int, is_seen: Span, out: Span) -> int:
    """Lists the codes below `limit` in order, and counts them. `is_seen` stays all zeros."""
    for i in range(size):
        is_seen[codes[i]] = 1
    is_seen[limit], count = 0, 0
    by_code = limit < 8 * size  # They then come in order, and need no sort.
    for i in range(limit if by_code else size):
        out[count] = code = i if by_code else codes[i]
        count += is_seen[code]
        is_seen[code] = 0
    sort_first(out, 0 if by_code else count)
    return count


@inline_once
def _coded_threshold(split: Split, size: int) -> float:
    """Packs the codes beside the cut into one number. It is infinite if a side is all missing."""
    below, above = neighbours(split.codes, size, split.cut)
    if above > split.high:
        return np.inf
    if below < split.low:
        return -np.inf
    return float(below << _CODE_BITS | above)


@inline_once
def finish_tree(tree: TreeArrays, splitter: Splitter) -> None:
    """Lists the features that were used, and turns each coded threshold into a value.

    Looking the values up in one loop at the end lets their cache misses overlap.
    """
    table = splitter.table
    for feature in range(len(splitter.order)):
        if tree.used_feature[feature]:
            at = tree.filled[USED]
            tree.used_feature[at], tree.used_gain[at] = feature, tree.used_gain[feature]
            tree.filled[USED] += 1
    for at in range(tree.filled[CODED]):
        split = tree.coded_split[at]
        feature, coded = tree.split_feature[split], int(tree.threshold[split])
        below, above = coded >> _CODE_BITS, coded & (2**_CODE_BITS - 1)
        if table.kind(feature) == QUANTISED:
            # Only at a code's own value do codes and raw values agree.
            below = above = (below + above - 1) >> 1
        values, place = tail(table.decoded, table.starts[feature]), splitter.threshold_place()
        between = values[below] * (1 - place) + values[above] * place
        inside = (values[below] <= between) & (between < values[above])
        tree.threshold[split] = between if inside else values[below]
