"""Each class's share of the leaves that rows have reached, at a cost for the classes present."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bagwood.kernels.jit import kernel

Leaves = NDArray[np.uint32]


class LeafShares(NamedTuple):
    """Leaf `i` holds `classes[starts[i] : starts[i + 1]]`, or, if none, only `values[i]`."""

    values: NDArray[np.int32]
    starts: NDArray[np.uint32]
    classes: NDArray[np.int32]
    shares: NDArray[np.float32]


@kernel
def add_leaves(table: LeafShares, leaves: Leaves, totals: NDArray[np.float64]) -> None:
    """Adds the shares of `leaves` (tree, row) to `totals` (row, class), one tree after another."""
    values, starts, classes, shares = table
    for tree in range(leaves.shape[0]):
        for row in range(np.uint64(leaves.shape[1])):
            leaf = leaves[tree, row]
            if not len(classes) or starts[leaf] == starts[leaf + np.uint32(1)]:
                totals[row, np.uint32(values[leaf])] += 1
                continue
            for entry in range(starts[leaf], starts[leaf + np.uint32(1)]):
                totals[row, np.uint32(classes[entry])] += shares[entry]


@kernel
def fill_shares(
    table: LeafShares, votes: NDArray[Any], leaves: Leaves, out: NDArray[np.float32]
) -> None:
    """Writes into the zeros of `out` (tree, row, class), wherever the tree did not abstain."""
    values, starts, classes, shares = table
    for tree in range(leaves.shape[0]):
        for row in range(leaves.shape[1]):
            if votes[tree, row] >= 0:
                leaf = leaves[tree, row]
                out[tree, row, values[leaf]] = 1
                for entry in range(starts[leaf], starts[leaf + 1]):
                    out[tree, row, classes[entry]] = shares[entry]


@kernel
def brier_loss(table: LeafShares, leaves: Leaves, y: NDArray[np.int32]) -> float:
    """Half the squared distance from the truth, summed over rows: 0 or 1 in a pure leaf."""
    values, starts, classes, shares = table
    loss = 0.0
    for row, leaf in enumerate(leaves):
        if starts[leaf] == starts[leaf + 1]:
            loss += values[leaf] != y[row]
            continue
        loss += 0.5
        for entry in range(starts[leaf], starts[leaf + 1]):
            share = np.float64(shares[entry])
            loss += share * (0.5 * share - (classes[entry] == y[row]))
    return loss
