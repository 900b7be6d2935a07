"""The arrays that a tree is written into. `bagwood.learners.binary` says what each one means."""

from typing import NamedTuple

import numpy as np

from bagwood.kernels.jit import inline_once
from bagwood.kernels.simd.span import Span, tail

N_COUNTS = 7
SPLITS, LEAVES, MIXED, LEVEL_SETS, LEVELS, USED, CODED = range(N_COUNTS)
"""The things that a field may have one entry for."""


class TreeArrays(NamedTuple):
    """The stored fields of a tree, or of several laid end to end, each with room to spare."""

    feature: Span
    split_feature: Span
    """`feature` without the leaves. It is not stored."""
    coded_split: Span
    """The splits whose threshold still holds two codes. It is not stored."""
    threshold: Span
    missing_left: Span
    level_count: Span
    levels: Span
    leaf_value: Span
    leaf_weight: Span
    mixed_leaf: Span
    mixed_class: Span
    mixed_share: Span
    used_feature: Span
    used_gain: Span
    """Until the tree is finished, these two hold a flag and a total for every feature."""
    filled: Span
    """How many `SPLITS`, `LEAVES` and so on have been written of the latest tree."""


def new_tree(n_rows: int, n_features: int, level_room: int, y: Span) -> TreeArrays:
    """Makes room for a leaf per row. Pages of memory that a tree does not reach cost nothing.

    A leaf's value has the dtype and size of one row of the targets `y`.
    """
    n_values = n_rows * y[0].size
    return TreeArrays(
        feature=np.empty(2 * n_rows, np.int32),
        split_feature=np.empty(n_rows, np.int32),
        coded_split=np.empty(n_rows, np.int32),
        threshold=np.empty(n_rows),
        missing_left=np.empty(n_rows, np.uint8),
        level_count=np.empty(n_rows, np.int32),
        levels=np.empty(level_room, np.uint16),
        leaf_value=np.empty(n_values, y.dtype),
        leaf_weight=np.empty(n_rows, np.float32),
        mixed_leaf=np.empty(n_values, np.int32),
        mixed_class=np.empty(n_values, np.int32),
        mixed_share=np.empty(n_values, np.float32),
        used_feature=np.empty(n_features + n_rows, np.int32),
        used_gain=np.empty(n_features + n_rows),
        filled=np.empty(N_COUNTS, np.int64),
    )


@inline_once
def room_after(trees: TreeArrays, earlier: Span) -> TreeArrays:
    """The room that is left after the `earlier` counts of `SPLITS`, `LEAVES` and so on."""
    splits, leaves, mixed, used = earlier[SPLITS], earlier[LEAVES], earlier[MIXED], earlier[USED]
    return TreeArrays(
        tail(trees.feature, splits + leaves),
        trees.split_feature,
        trees.coded_split,
        tail(trees.threshold, splits),
        tail(trees.missing_left, splits),
        tail(trees.level_count, earlier[LEVEL_SETS]),
        tail(trees.levels, min(earlier[LEVELS], len(trees.levels))),
        tail(trees.leaf_value, leaves * (len(trees.leaf_value) // len(trees.leaf_weight))),
        tail(trees.leaf_weight, leaves),
        tail(trees.mixed_leaf, mixed),
        tail(trees.mixed_class, mixed),
        tail(trees.mixed_share, mixed),
        tail(trees.used_feature, used),
        tail(trees.used_gain, used),
        trees.filled,
    )
