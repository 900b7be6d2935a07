"""Writes splits and leaves into a tree, turning cuts among codes into thresholds and levels."""

import numpy as np

from bagwood.kernels.encode.gather import CATEGORY, QUANTISED
from bagwood.kernels.grow.criterion import NodeLevels
from bagwood.kernels.grow.cut import neighbours
from bagwood.kernels.grow.missing import MISSING_LEFT, NONE_MISSING
from bagwood.kernels.grow.node import NodeRows
from bagwood.kernels.grow.splitter import Split, Splitter
from bagwood.kernels.grow.tree import LEAVES, LEVEL_SETS, LEVELS, SPLITS, USED, TreeArrays
from bagwood.kernels.jit import inline, inline_once, subroutine
from bagwood.kernels.simd.lanes import LANES, fill, total, where
from bagwood.kernels.simd.moves import load, store
from bagwood.kernels.simd.sort import sort_first
from bagwood.kernels.simd.span import tail

_CODE_BITS = 16
_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)


@inline_once
def start_tree(tree: TreeArrays, splitter: Splitter) -> None:
    """Wipes what the last tree left in the arrays."""
    for feature in range(len(tree.used_feature)):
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
    for i in range(0, rows.size, LANES):
        left_weights += where(load(split.codes, i) > split.cut, 0, load(rows.weights, i))
    missing_left = 2 * total(left_weights) >= rows.weight
    if splitter.table.kind(feature) == CATEGORY:
        splitter.table.gather_codes(feature, rows.ids, rows.size, split.spare)
        missing_code = splitter.table.missing_code(feature)
        for i in range(rows.size):
            if split.spare[i] == missing_code:
                missing_left = split.codes[i] <= split.cut
                break
        _add_levels(tree, split, rows.size, missing_code, missing_left, splitter.levels)
        threshold = np.nan
    else:
        threshold = _coded_threshold(split, rows.size)
        if split.missing != NONE_MISSING:
            missing_left = split.missing == MISSING_LEFT
    at = tree.filled[SPLITS]
    tree.feature[at + tree.filled[LEAVES]] = tree.split_feature[at] = feature
    tree.threshold[at], tree.missing_left[at] = threshold, missing_left
    tree.used_feature[feature] = 1
    tree.used_gain[feature] += gain
    tree.filled[SPLITS] += 1


@subroutine
def _add_levels(
    tree: TreeArrays, split: Split, size: int, n_levels: int, missing_left: bool, levels: NodeLevels
) -> None:
    """Lists the levels that go the other way from missing values. `split.spare` has the rows'.

    Levels beyond the room in `tree` are counted but not written.
    """
    listed, is_listed, count = levels.present, levels.weights, 0
    for i in range(size):
        is_listed[split.spare[i]] = (split.codes[i] <= split.cut) != missing_left
    by_level = n_levels < 8 * size  # They then come in order, and the sort has nothing to do.
    for i in range(n_levels if by_level else size):
        listed[count] = level = i if by_level else split.spare[i]
        count += is_listed[level]
        is_listed[level] = 0
    sort_first(listed, count)
    for i in range(count):
        if tree.filled[LEVELS] + i < len(tree.levels):
            tree.levels[tree.filled[LEVELS] + i] = listed[i]
    tree.level_count[tree.filled[LEVEL_SETS]] = count
    tree.filled[LEVEL_SETS] += 1
    tree.filled[LEVELS] += count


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
    for feature in range(len(tree.used_feature)):
        if tree.used_feature[feature]:
            at = tree.filled[USED]
            tree.used_feature[at], tree.used_gain[at] = feature, tree.used_gain[feature]
            tree.filled[USED] += 1
    for split in range(tree.filled[SPLITS]):
        if np.isfinite(tree.threshold[split]):
            feature, coded = tree.split_feature[split], int(tree.threshold[split])
            below, above = coded >> _CODE_BITS, coded & (2**_CODE_BITS - 1)
            if table.kind(feature) == QUANTISED:
                # Only at a code's own value do codes and raw values agree.
                below = above = (below + above - 1) >> 1
            values, place = tail(table.decoded, table.starts[feature]), splitter.threshold_place()
            between = values[below] * (1 - place) + values[above] * place
            inside = (values[below] <= between) & (between < values[above])
            tree.threshold[split] = between if inside else values[below]
