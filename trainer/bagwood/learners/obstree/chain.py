"""Grows an OBSTree's chain of branches, and chooses where to end it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bagwood.kernels.obstree.branch import find_rule
from bagwood.kernels.sample import shuffled_order
from bagwood.kernels.simd.bitset import RowBits, Terms, Words, lay_out, rows_matching

Places = NDArray[np.int64]
"""Indices into the sample's rows."""

SEARCH_ROWS = 2**14
_WEIGHT_BITS = 4
# What a branch must mend, in rows of mean weight: 0, 1, 1.5, 2, 3, 4, 6, 8...
_PRICES = np.array([0, *(size * 2**power for power in range(24) for size in (1, 1.5))])


class SearchEffort(NamedTuple):
    """How long the search for each rule goes on, and how large rules and chains may grow."""

    starts: int
    steps: int
    max_terms: int
    max_branches: int


class ChainBuilder:
    """Grows chains on any part of one sample, whose mean draw weighs 1."""

    def __init__(
        self,
        packed: Words,
        y: NDArray[np.int32],
        weights: NDArray[np.float64],
        completeness: float,
        seed: np.uint64,
    ) -> None:
        self._packed, self._y, self._weights = packed, y, weights
        self._completeness, self._n_classes = completeness, int(y.max()) + 1
        self._state = np.full(1, seed, np.uint64)
        # Rows share a word only if they weigh the same, so the search sees rounded weights.
        mantissas, exponents = np.frexp(weights.clip(2.0**-60))
        rounded = np.ldexp(np.round(mantissas * 2**_WEIGHT_BITS), exponents - _WEIGHT_BITS)
        self._search_weights = rounded.astype(np.float32)
        self.everyone = shuffled_order(self._state, len(y)).astype(np.int64)

    def grow(self, places: Places, effort: SearchEffort) -> list[Terms]:
        """Branches until the rows that are left are of one class, or cannot be told apart."""
        whole, totals = self._view(places), self._by_class(places)
        chain: list[Terms] = []
        while len(chain) < effort.max_branches:
            labels = np.unique(self._y[places[:SEARCH_ROWS]]).astype(np.int64)
            if len(labels) < 2:
                break
            turns = len(chain) * effort.starts + np.arange(effort.starts)
            rule = find_rule(
                self._view(places),
                whole,
                labels[turns % len(labels)],
                self._by_class(places) / np.where(totals > 0, totals, 1),
                self._completeness,
                effort.max_terms,
                effort.steps,
                self._state,
            )
            met = rows_matching(self._packed, places, rule)
            if met.all():
                break
            chain.append(rule)
            places = places[~met]
        return chain

    def leaves(self, chain: Sequence[Terms], places: Places) -> list[Places]:
        """The rows of each branch, then the rest."""
        leaves = []
        for rule in chain:
            met = rows_matching(self._packed, places, rule)
            leaves.append(places[met])
            places = places[~met]
        return [*leaves, places]

    def select(self, effort: SearchEffort, folds: int) -> list[Terms]:
        """The chain, cut at the price per branch that does best in cross-validation."""
        price, folds = 0, min(folds, len(self.everyone))
        if folds > 1:
            quick = effort._replace(starts=min(effort.starts, max(4, effort.starts // 10)))
            fold_of = np.arange(len(self.everyone)) % folds
            errors, depths = np.zeros(len(_PRICES)), np.zeros(len(_PRICES), np.int64)
            for fold in range(folds):
                kept, held = self.everyone[fold_of != fold], self.everyone[fold_of == fold]
                fold_depths, fold_errors = self._cut(self.grow(kept, quick), kept, held)
                errors, depths = errors + fold_errors, np.maximum(depths, fold_depths)
            price = _middle_of_best(errors, depths)
            # Noisy data would otherwise grow a long tail, only to lose it.
            deepest = min(effort.max_branches, 2 * int(depths[price]) + 10)
            effort = effort._replace(max_branches=deepest)
        chain = self.grow(self.everyone, effort)
        return chain[: self._cut(chain, self.everyone, self.everyone[:0])[0][price]]

    def _cut(
        self, chain: Sequence[Terms], kept: Places, held: Places
    ) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """Per price: the best depth for the `kept` rows, and its error on the `held` ones."""
        kept_leaves, held_leaves = (
            np.array([self._by_class(leaf) for leaf in self.leaves(chain, places)])
            for places in (kept, held)
        )
        costs = _errors(kept_leaves, kept_leaves) + _PRICES[:, None] * np.arange(len(chain) + 1)
        # A branch that mends only rounding error is no better than none.
        depths = (costs <= costs.min(axis=1, keepdims=True) + 1e-12 * kept_leaves.sum()).argmax(1)
        return depths, _errors(kept_leaves, held_leaves)[depths]

    def _by_class(self, places: Places) -> NDArray[np.float64]:
        return np.bincount(self._y[places], self._weights[places], self._n_classes).astype(float)

    def _view(self, places: Places) -> RowBits:
        """`places` are in random order, so the first of them are a fair sample."""
        places = places[:SEARCH_ROWS]
        places = places[np.lexsort((self._y[places], self._search_weights[places]))]
        return lay_out(self._packed, places, self._y, self._search_weights, self._n_classes)


def _errors(trained: NDArray[np.float64], tested: NDArray[np.float64]) -> NDArray[np.float64]:
    """Per depth, the tested weight that is wrong. Both are (leaf, class)."""
    leaves = np.arange(len(trained))
    trained_rest, tested_rest = (np.cumsum(a[::-1], axis=0)[::-1] for a in (trained, tested))
    right_in_leaf = tested[leaves, trained.argmax(axis=1)]
    right_in_rest = tested_rest[leaves, trained_rest.argmax(axis=1)]
    return tested.sum() - (np.cumsum(right_in_leaf) - right_in_leaf) - right_in_rest


def _middle_of_best(errors: NDArray[np.float64], depths: NDArray[np.int64]) -> int:
    """Of the prices that tie, the middle one, or the highest if no branch helps."""
    tied = np.flatnonzero(errors <= errors.min() + 1e-9)
    with_branches = tied[depths[tied] > 0]
    return int(with_branches[len(with_branches) // 2] if len(with_branches) else tied[-1])
