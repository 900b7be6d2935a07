"""Grows one tree, depth first, so that nodes come out in preorder and share warm caches."""

import numpy as np

from bagwood.kernels.encode.gather import CATEGORY, FACTS, KIND, Table, gather_codes
from bagwood.kernels.grow.cut import left_weight
from bagwood.kernels.grow.node import (
    assign_planes,
    class_node,
    count_classes,
    mean_target,
    scale_deviations,
    weigh,
)
from bagwood.kernels.grow.record import (
    add_leaf,
    add_levels,
    add_shares,
    add_split,
    decode_thresholds,
    gap_of,
    list_used_features,
)
from bagwood.kernels.grow.score import Node
from bagwood.kernels.grow.splitter import MISSING_LEFT, NONE_MISSING, Split, find_split
from bagwood.kernels.grow.workspace import (
    CACHED_BUCKETS,
    TOP_BUCKETS,
    Draws,
    Output,
    Rows,
    Rules,
    Spare,
    Sums,
)
from bagwood.kernels.jit import kernel, step
from bagwood.kernels.simd.lanes import LANES
from bagwood.kernels.simd.partition import partition
from bagwood.kernels.simd.span import Span, spans, tail

_MIN_BUCKETS = 64
_TOP_OF_TREE = 4


@step
def _bucket_count(size: int, n_planes: int, sample_size: int) -> int:
    """As many as are cheap to scan: one a row for two planes, and fewer for more.

    Fine buckets let a few rows be cut off an end. Where only noise is drawn such a cut often wins,
    and it wastes less of the node than one in the middle.
    """
    least = TOP_BUCKETS if _TOP_OF_TREE * size >= sample_size else _MIN_BUCKETS
    if 4 * size <= least * n_planes * n_planes:
        return least
    most = max(CACHED_BUCKETS // n_planes, TOP_BUCKETS)
    return min(4 * size // (n_planes * n_planes), most) & -LANES


@step
def _record(
    out: Output,
    table: Table,
    node: Node,
    split: Split,
    worth: float,
    rows: Span,
    codes: Span,
    free: Span,
    sums: Sums,
    spare: Spare,
) -> None:
    """`worth` turns the split's gain into its weighted fall in impurity."""
    missing_left = 2 * left_weight(codes, node.size, split.cut, sums.weights) >= node.weight
    if table.facts[FACTS * split.feature + KIND] == CATEGORY:
        gather_codes(table, split.feature, rows, node.size, free)
        missing_left = add_levels(out, table, split, codes, free, node.size, missing_left, spare)
        gap = np.nan
    else:
        gap = gap_of(split, codes, node.size)
        if split.missing != NONE_MISSING:
            missing_left = split.missing == MISSING_LEFT
    add_split(out, split.feature, gap, missing_left, split.gain * worth)


@kernel
def grow_tree(
    held_table: Table,
    rules: Rules,
    sample_size: int,
    labels: Span,
    held_rows: Rows,
    held_sums: Sums,
    held_draws: Draws,
    held_spare: Spare,
    held_out: Output,
) -> None:
    """Fills `held_out`. `labels` are by row of the table, and empty for regression."""
    table, rows, sums = spans(held_table), spans(held_rows), spans(held_sums)
    draws, spare, out = spans(held_draws), spans(held_spare), spans(held_out)
    for i in range(sample_size if rules.n_classes else 0):
        rows.label[i] = spans(labels)[rows.ids[i]]
    for feature in range(len(out.gains)):
        out.gains[feature] = -1.0
    # Each waiting node is its size and depth. It starts where the last leaf ended.
    stack, n_waiting, start = spare.stack, 1, 0
    stack[0], stack[1] = sample_size, 0
    while n_waiting:
        n_waiting -= 1
        size, depth = stack[2 * n_waiting], stack[2 * n_waiting + 1]
        weight, real_weight = weigh(rows, start, size, sums.weights)
        node_rows, node_labels = tail(rows.ids, start), tail(rows.label, start)
        if rules.n_classes:
            n_planes = count_classes(node_labels, size, sums, spare.per_class)
            value, varied = float(sums.classes[0]), n_planes > 1
        else:
            n_planes = 2
            value, varied = mean_target(rows, start, size, real_weight, spare.reals)
        if varied and size >= rules.min_split and depth < rules.max_depth:
            n_buckets = _bucket_count(size, n_planes, sample_size)
            if rules.n_classes:
                node = class_node(rules.criterion, size, weight, n_planes, n_buckets, sums)
                assign_planes(node, node_labels, sums, spare.per_class)
                worth = real_weight
            else:
                node = Node(rules.criterion, size, weight, n_planes, n_buckets, 1.0, 1.0)
                variance = scale_deviations(
                    rows, start, size, real_weight, value, spare.reals, sums
                )
                worth = real_weight * variance
            split, codes, free = find_split(
                table, rules, node, node_rows, start, sums, draws, spare
            )
            if split.feature >= 0:
                _record(out, table, node, split, worth, node_rows, codes, free, sums, spare)
                lists = node_rows, tail(rows.mass, start), node_labels
                n_left = partition(lists, size, codes, split.cut, spare.moved)
                pending = tail(stack, 2 * n_waiting)
                pending[0], pending[1] = size - n_left, depth + 1
                pending[2], pending[3] = n_left, depth + 1
                n_waiting += 2
                continue
        if rules.n_classes and varied:
            value = add_shares(out, rows, start, size, real_weight, sums.classes, n_planes, spare)
        add_leaf(out, value, real_weight)
        start += size
    decode_thresholds(out, table)
    list_used_features(out)
