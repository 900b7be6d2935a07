"""The arrays that a tree is written into. `bagwood.learners.binary` says what each one means."""

from typing import NamedTuple

import numpy as np

from bagwood.kernels.simd.span import Span

SPLITS, LEAVES, MIXED, LEVEL_SETS, LEVELS, USED, CODED = range(7)
"""The things that a field may have one entry for."""


class TreeArrays(NamedTuple):
    """The stored fields of a tree, each with room to spare."""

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
    """How many `SPLITS`, `LEAVES` and so on have been written."""


def new_tree(n_rows: int, n_features: int, level_room: int, y: Span) -> TreeArrays:
    """Makes room for a leaf per row. Pages of memory that a tree does not reach cost nothing.

    A leaf's value has the dtype and shape of one row of the targets `y`.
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
        leaf_value=np.empty((n_rows, *y.shape[1:]), y.dtype),
        leaf_weight=np.empty(n_rows, np.float32),
        mixed_leaf=np.empty(n_values, np.int32),
        mixed_class=np.empty(n_values, np.int32),
        mixed_share=np.empty(n_values, np.float32),
        used_feature=np.empty(n_features, np.int32),
        used_gain=np.empty(n_features),
        filled=np.empty(CODED + 1, np.int64),
    )
