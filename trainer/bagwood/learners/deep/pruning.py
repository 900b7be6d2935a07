"""Finishes a tree that has limits: undoes the splits that they rule out, and clips its leaves."""

import numpy as np
from numpy.typing import NDArray

from bagwood.kernels.grow.criterion import Criterion
from bagwood.kernels.grow.monotonic import Monotonic
from bagwood.kernels.grow.node import SampleRows
from bagwood.kernels.grow.pruning import SplitLog, choose_nodes, fill_leaves
from bagwood.kernels.grow.tree import LEVEL_SETS, LEVELS, SPLITS, USED, TreeArrays
from bagwood.trees import Tree

_SHARE_STEPS = 2**24
"""In such steps float32 holds both classes' shares exactly, so their sums keep their order."""


def prune(
    tree: TreeArrays, sample: SampleRows, criterion: Criterion, log: SplitLog, leaf_cost: float
) -> NDArray[np.int64]:
    """Cuts a grown tree back in place. Returns the row of the sample at which each leaf starts."""
    n_splits = tree.filled[SPLITS]
    stays = kept = np.ones(n_splits, bool)
    if leaf_cost or n_splits > log.max_splits:
        features = tree.feature[: 2 * n_splits + 1]
        gains, room = np.zeros(len(features)), np.zeros((4, len(features) + 1), np.int64)
        gains[features >= 0] = log.split_gain[:n_splits]
        choose_nodes(features, gains, log.max_splits, leaf_cost, room, np.zeros(len(features)))
        state = room[0, :-1]
        stays, kept = state[features >= 0] == 2, np.where(state == 2, features, -1)[state > 0]
    starts = np.sort(np.append(log.middle[:n_splits][stays], 0))
    if not stays.all():
        splits = _kept_splits(tree, stays, log.split_gain[:n_splits])
        tree.filled[:] = 0
        fill_leaves(tree, sample, criterion, np.append(starts, sample.size))
        for name, values in (splits | {"feature": kept}).items():
            getattr(tree, name)[: len(values)] = values
        counted = {SPLITS: "threshold", LEVEL_SETS: "level_count", LEVELS: "levels"}
        for count, name in (counted | {USED: "used_gain"}).items():
            tree.filled[count] = len(splits[name])
    return starts


def _kept_splits(tree: TreeArrays, stays: NDArray[np.bool_], gains: NDArray[np.float64]) -> Tree:
    thresholds, level_count = (
        tree.threshold[: len(stays)],
        tree.level_count[: tree.filled[LEVEL_SETS]],
    )
    sets_stay = stays[np.isnan(thresholds)]
    used, which = np.unique(tree.split_feature[: len(stays)][stays], return_inverse=True)
    return {
        "threshold": thresholds[stays],
        "missing_left": tree.missing_left[: len(stays)][stays],
        "level_count": level_count[sets_stay],
        "levels": tree.levels[: tree.filled[LEVELS]][sets_stay.repeat(level_count)],
        "used_feature": used,
        "used_gain": np.bincount(which, gains[stays]),
    }


def clipped(tree: Tree, bounds: Monotonic, starts: NDArray[np.int64]) -> Tree:
    """Brings each leaf within its bounds. A leaf made by pruning spans those of its old leaves."""
    lower, upper = (
        np.minimum.reduceat(bounds.lower, starts),
        np.maximum.reduceat(bounds.upper, starts),
    )
    if tree["leaf_value"].dtype.kind == "f":
        return tree | {"leaf_value": tree["leaf_value"].clip(lower, upper)}
    shares, second = tree["leaf_value"].astype(np.float64), tree["mixed_class"] == 1
    shares[tree["mixed_leaf"][second]] = tree["mixed_share"][second]
    shares = np.rint(shares.clip(lower, upper) * _SHARE_STEPS) / _SHARE_STEPS
    mixed = np.flatnonzero((shares > 0) & (shares < 1)).astype(np.int32)
    return tree | {
        "leaf_value": (shares > 0.5).astype(np.int32),
        "mixed_leaf": mixed.repeat(2),
        "mixed_class": np.tile(np.array([0, 1], np.int32), len(mixed)),
        "mixed_share": np.column_stack([1 - shares[mixed], shares[mixed]])
        .astype(np.float32)
        .ravel(),
    }
