"""Everything that growing one tree reads and writes. Python allocates it, and kernels see spans."""

from typing import NamedTuple

import numpy as np

from bagwood.kernels.simd.lanes import LANES
from bagwood.kernels.simd.span import Span

GINI, ENTROPY, SQUARED_ERROR = range(3)

TOP_BUCKETS = 256
CACHED_BUCKETS = 4096
"""A histogram of many buckets has no more than this, over all its planes."""
SMALL_NODE = 32
BATCH = 512


class Rules(NamedTuple):
    criterion: int
    n_classes: int
    max_features: int
    max_depth: int
    min_split: int
    min_leaf: int


class Rows(NamedTuple):
    """The sample. Each node owns a run of the first three, which are padded by one set of lanes."""

    ids: Span
    """Into the table; ascending within a node."""
    mass: Span
    """The row's count or, if `real_weights` is not empty, its place in them."""
    label: Span
    real_weights: Span
    targets: Span
    """For regression, by row of the table."""


class Sums(NamedTuple):
    """The node in hand, as the whole numbers that a search adds up.

    A plane is one thing to sum: a class present in the node or, in regression, the deviation from
    the mean (plane 0) and the weight (plane 1).
    """

    weights: Span
    amounts: Span
    """Per row: where its class's plane starts in `histogram`, or its weighted deviation."""
    by_class: Span
    """For a small node: its rows in order of class."""
    classes: Span
    """The class of each plane."""
    totals: Span
    real_totals: Span
    factors: Span
    """Per plane: what its squared imbalance is worth."""
    histogram: Span
    """(plane, bucket). Zero between searches."""
    left: Span
    """(plane, lane): the sums to the left of eight cuts."""
    slots: Span


class Spare(NamedTuple):
    """Scratch. `per_class` and `per_level` are zero between uses."""

    codes: Span
    other_codes: Span
    moved: Span
    reals: Span
    keys: Span
    per_class: Span
    class_reals: Span
    per_level: Span
    level_reals: Span
    stack: Span


class Draws(NamedTuple):
    state: Span
    order: Span
    """The features, shuffled as they are drawn."""
    constant_until: Span
    """Per feature: it has one value in every node that starts before this row."""


class Output(NamedTuple):
    """Room for the stored fields, and how many entries each has so far."""

    feature: Span
    split_feature: Span
    threshold: Span
    missing_left: Span
    level_count: Span
    levels: Span
    leaf_value: Span
    leaf_weight: Span
    mixed_leaf: Span
    mixed_class: Span
    mixed_share: Span
    gains: Span
    """Per feature; negative until it is used."""
    used_feature: Span
    used_gain: Span
    filled: Span


SPLITS, LEAVES, MIXED, LEVEL_SETS, LEVELS, USED = range(6)


def _aligned(*sizes: int) -> list[Span]:
    """Zeroed int32 arrays in which no set of lanes straddles two cache lines."""
    memory = np.zeros(sum(sizes) + LANES * (len(sizes) + 1), np.int32)
    start, arrays = -memory.ctypes.data // memory.itemsize % LANES, []
    for size in sizes:
        arrays.append(memory[start : start + size])
        start += size + -size % LANES
    return arrays


def new_sums(n_rows: int, n_classes: int) -> Sums:
    n_planes = max(min(n_classes, n_rows), 2)
    left, slots, histogram, weights, amounts = _aligned(
        (n_planes + 1) * LANES,
        BATCH,
        n_planes * (TOP_BUCKETS + LANES) + CACHED_BUCKETS,
        n_rows + LANES,
        n_rows + LANES,
    )
    return Sums(
        weights=weights,
        amounts=amounts,
        by_class=np.empty(3 * SMALL_NODE, np.int32),
        classes=np.empty(n_planes + 1, np.int32),
        totals=np.empty(n_planes, np.int32),
        real_totals=np.empty(n_planes, np.float32),
        factors=np.empty(n_planes, np.float32),
        histogram=histogram,
        left=left,
        slots=slots,
    )


def new_spare(n_rows: int, n_classes: int, n_levels: int) -> Spare:
    codes, other_codes = _aligned(n_rows + LANES, n_rows + LANES)
    return Spare(
        codes=codes,
        other_codes=other_codes,
        moved=np.empty(3 * (n_rows + 2 * LANES), np.int32),
        reals=np.empty(n_rows),
        keys=np.empty(max(n_classes, n_levels + 1) + 1, np.int64),
        per_class=np.zeros(n_classes, np.int32),
        class_reals=np.empty(2 * n_classes),
        per_level=np.zeros(n_levels + 1, np.int32),
        level_reals=np.empty(n_levels + 1),
        stack=np.empty(2 * (n_rows + 1), np.int32),
    )


def new_draws(n_features: int, seed: np.uint64) -> Draws:
    return Draws(
        np.array([seed], np.uint64),
        np.arange(n_features, dtype=np.int32),
        np.zeros(n_features, np.int32),
    )


def new_output(n_rows: int, n_features: int, level_room: int) -> Output:
    """Room for a leaf per row. Pages that a tree does not reach are never touched."""
    return Output(
        feature=np.empty(2 * n_rows, np.int32),
        split_feature=np.empty(n_rows, np.int32),
        threshold=np.empty(n_rows),
        missing_left=np.empty(n_rows, np.uint8),
        level_count=np.empty(n_rows, np.int32),
        levels=np.empty(level_room, np.uint16),
        leaf_value=np.empty(n_rows),
        leaf_weight=np.empty(n_rows, np.float32),
        mixed_leaf=np.empty(n_rows, np.int32),
        mixed_class=np.empty(n_rows, np.int32),
        mixed_share=np.empty(n_rows, np.float32),
        gains=np.empty(n_features),
        used_feature=np.empty(n_features, np.int32),
        used_gain=np.empty(n_features),
        filled=np.zeros(USED + 1, np.int64),
    )
