"""Sends sparse rows down binary trees.

A tree that was grown on sparse rows has a few very long *zero paths*, on which each split peels
off the rows that have one feature and passes all the others on. A row walks such a path only for
about as many steps as it has entries. It then looks up its own features among the path's splits,
and goes straight to the first at which it turns off.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bagwood.kernels.jit import inline, kernel
from bagwood.kernels.predict.routes import (
    CHILD,
    FEATURE_BITS,
    TEST,
    WORDS,
    LinkedTrees,
    feature_of,
    next_node,
)
from bagwood.kernels.simd.span import Span, frozen, rarely, spans, tail
from bagwood.sparse import SparseRows

_LONG_PATH = 32


class ZeroPaths(NamedTuple):
    """Where rows of zeros go in a block of trees. Nodes' numbers rise along a path."""

    zero_child: Span
    """Per node: the child that a zero goes to. A leaf is its own."""
    ends: Span
    """Per node: the leaf that its zero path ends in, which names the path."""
    starts: Span
    """Feature `j` is tested by `splits[starts[j] : starts[j + 1]]`."""
    splits: Span
    """Those on long paths, in order of feature, path and node."""
    split_ends: Span


def zero_paths(trees: LinkedTrees, n_features: int) -> ZeroPaths:
    """Finds the paths of trees that read only the first `n_features` columns."""
    zero_child, ends = np.empty((2, len(trees.numbers)), np.int32)
    _follow_zeros(trees, zero_child, ends)
    is_listed = (np.bincount(ends) > _LONG_PATH)[ends] & (ends != np.arange(len(ends)))
    splits = np.flatnonzero(is_listed).astype(np.int32)
    features = trees.words[TEST::WORDS][splits] & FEATURE_BITS
    splits = splits[np.lexsort((ends[splits], features))]
    starts = np.concatenate([[0], np.cumsum(np.bincount(features, minlength=n_features))])
    return ZeroPaths(zero_child, ends, starts.astype(np.int32), splits, ends[splits])


def route_sparse(
    trees: LinkedTrees, paths: ZeroPaths, n_trees: int, X: SparseRows
) -> NDArray[np.uint32]:
    """Returns the leaf that each row reaches, as (tree, row)."""
    csr, out = X.csr, np.empty((n_trees, len(X)), np.uint32)
    starts, columns = frozen(csr.indptr, np.int64), frozen(csr.indices, np.int32)
    cells = np.zeros(X.shape[1])
    _route(trees, paths, starts, columns, frozen(csr.data, np.float64), cells, out)
    return out


@kernel
def _follow_zeros(trees: LinkedTrees, zero_child: Span, ends: Span) -> None:
    trees = spans(trees)
    for node in range(len(ends) - 1, -1, -1):
        is_leaf = trees.words[WORDS * node + CHILD] == node
        zero_child[node] = node if is_leaf else next_node(trees, node, 0.0)
        ends[node] = node if is_leaf else ends[zero_child[node]]


@kernel
def _route(
    trees: LinkedTrees,
    paths: ZeroPaths,
    starts: Span,
    columns: Span,
    values: Span,
    cells: Span,
    out: NDArray[np.uint32],
) -> None:
    """`cells` is a row of zeros, into which each row is written in turn."""
    trees, paths, cells = spans(trees), spans(paths), spans(cells)
    for row in range(out.shape[1]):
        count = starts[row + 1] - starts[row]
        features, own = tail(spans(columns), starts[row]), tail(spans(values), starts[row])
        for i in range(count):
            cells[features[i]] = own[i]
        for tree in range(out.shape[0]):
            node, steps = tree, 0
            while paths.zero_child[node] != node:
                value = cells[feature_of(trees, node)]
                child, steps = paths.zero_child[node], steps + 1
                if rarely(value != 0):
                    taken = next_node(trees, node, value)
                    child, steps = taken, steps * (taken == child)
                elif rarely(steps > _LONG_PATH + count):
                    child, steps = _first_turn(trees, paths, node, features, own, count), 0
                node = child
            out[tree, row] = trees.numbers[node]
        for i in range(count):
            cells[features[i]] = 0.0


@inline
def _first_turn(
    trees: LinkedTrees, paths: ZeroPaths, node: int, features: Span, values: Span, count: int
) -> int:
    """The first split on the node's long path at which a row leaves it, or else the path's end."""
    first = end = paths.ends[node]
    for i in range(count):
        if features[i] >= len(paths.starts) - 1:
            continue
        low = paths.starts[features[i]]
        high = last = paths.starts[features[i] + 1]
        while low < high:
            middle = (low + high) >> 1
            low, high = (middle + 1, high) if paths.split_ends[middle] < end else (low, middle)
        while low < last and paths.split_ends[low] == end and paths.splits[low] < first:
            split = paths.splits[low]
            if next_node(trees, split, values[i]) != paths.zero_child[split]:
                first = split
            low += 1
    return first
