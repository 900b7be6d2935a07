"""Shuffles that part the columns from the target, and keep the table's groups as they are."""

import numpy as np
from numpy.typing import NDArray

from bagwood.kernels.sample import shuffled_order

Weights = NDArray[np.float64] | None

_LEAST_KEPT = 0.85
"""The share of its rows that a group keeps, when it is cut to the size of others."""


class Shuffler:
    """Gives each row another row to take its values from. Rows of no weight take no part.

    A group takes all its values from one group of the same size, which may be itself. If single
    rows were shuffled, a column that only tells the groups apart would look better than chance.
    """

    def __init__(self, n_rows: int, weights: Weights, groups: NDArray[np.int32] | None) -> None:
        self._n_rows = n_rows
        self.rows = np.arange(n_rows) if weights is None else np.flatnonzero(weights)
        """Those that take part."""
        self._groups = None if groups is None else groups[self.rows]

    def donors(self, seed: np.uint64) -> NDArray[np.intp]:
        """For each row, the row whose values it takes."""
        state, donors = np.full(1, seed, np.uint64), np.arange(self._n_rows)
        if self._groups is None:
            donors[self.rows] = self.rows[shuffled_order(state, len(self.rows))]
        else:
            takers, givers = (self.rows[_lined_up(self._groups, state)] for _ in range(2))
            donors[takers] = givers
        return donors


def evened_weights(weights: Weights, groups: NDArray[np.int32], seed: np.uint64) -> Weights:
    """Takes the weight off a few rows, so that groups of like size have the same size.

    Only those can be exchanged fairly. Repeating or mixing rows would change what chance gains.
    """
    weights = np.ones(len(groups)) if weights is None else weights.copy()
    rows = np.flatnonzero(weights)
    sizes, allowed = np.bincount(groups[rows]), [0]
    for size in np.unique(sizes):
        if allowed[-1] < _LEAST_KEPT * size:
            allowed.append(size)
    kept = np.array(allowed)[np.searchsorted(allowed, sizes, side="right") - 1]
    rows = rows[shuffled_order(np.full(1, seed, np.uint64), len(rows))]
    rows = rows[np.argsort(groups[rows], kind="stable")]
    places = np.arange(len(rows)) - (np.cumsum(sizes) - sizes)[groups[rows]]
    weights[rows[places >= kept[groups[rows]]]] = 0
    return weights


def _lined_up(groups: NDArray[np.int32], state: NDArray[np.uint64]) -> NDArray[np.intp]:
    """The rows group by group, from the smallest group up, and otherwise in a random order."""
    sizes = np.bincount(groups)
    within, among = shuffled_order(state, len(groups)), shuffled_order(state, len(sizes))
    return np.lexsort((within, among[groups], sizes[groups]))
