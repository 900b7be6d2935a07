"""Grows one CART tree, pruning as it goes, and finds what each split is worth."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bagwood.kernels.cart.impurity import whole_entropies
from bagwood.kernels.cart.splitter import best_split
from bagwood.kernels.encode.gather import table_of
from bagwood.learners.cart.nodes import CartNode
from bagwood.learners.contract import Sample, TrainingSet

Places = NDArray[np.int64]
"""Indices into the sample's rows."""

_MAX_TABLE = 2**22


class CartLimits(NamedTuple):
    """The parameters that growing uses, under rpart's names. `information` is False for Gini."""

    minsplit: int
    minbucket: int
    maxdepth: int
    information: bool


class _Subtree(NamedTuple):
    node: CartNode
    risk: float
    splits: int


class CartBuilder:
    """Grows trees on any part of one sample. Here a node's `cp` is in units of weight."""

    def __init__(self, data: TrainingSet, sample: Sample, limits: CartLimits) -> None:
        self._table, self._n_classes, self._limits = data.dense_table, data.task.n_classes, limits
        self._rows = sample.rows.astype(np.uint32)
        self._draws = sample.counts.astype(np.int64)
        self.y = data.y[sample.rows].astype(np.int32)
        self.weights = self._draws.astype(np.float64)
        if sample.weights is not None:
            self.weights *= sample.weights
        total = self.weights.sum()
        tabled = limits.information and total < _MAX_TABLE and not (self.weights % 1).any()
        self._entropies = whole_entropies(int(total) + 1 if tabled else 0)

    def leaf(self, places: Places) -> CartNode:
        """Returns a leaf that holds these rows."""
        by_class = np.bincount(self.y[places], self.weights[places], self._n_classes)
        return CartNode(class_weights=by_class.astype(float), rows=int(self._draws[places].sum()))

    def grow(self, places: Places, price: float) -> CartNode:
        """Grows a tree, keeping the subtrees that lower the error by more than `price` a split."""
        root = self.leaf(places)
        self._grow(root, places, price, root.risk, 0)
        for node in root.preorder():  # A split cannot outlast its parent.
            for child in node.children:
                child.cp = min(child.cp, node.cp)
        return root

    def goes_left(self, node: CartNode, places: Places) -> NDArray[np.bool_]:
        """Returns whether each of these rows goes to the node's left child."""
        codes = self._table.column(node.feature)[self._rows[places]]
        if node.levels is not None:
            return np.isin(codes, list(node.levels)) != node.missing_left
        values = self._table.codebook.values(node.feature)
        below = codes < values.searchsorted(node.threshold, "right")
        return below | (codes == len(values)) if node.missing_left else below

    def _grow(
        self, node: CartNode, places: Places, price: float, ceiling: float, depth: int
    ) -> _Subtree:
        """`ceiling` is rpart's estimate of the most that this node can turn out to be worth."""
        node.cp, risk = price, node.risk
        most_worth = min(risk, ceiling)
        allowed = node.rows >= self._limits.minsplit and depth < self._limits.maxdepth
        if not (allowed and most_worth > price and self._split(node, places)):
            return _Subtree(node, risk, 0)
        left = self.goes_left(node, places)
        sides = [(self.leaf(part), part) for part in (places[left], places[~left])]
        node.left, node.right = sides[0][0], sides[1][0]
        # The first side's result sets the second's ceiling, so they grow in rpart's order.
        if not _mean_class(sides[0][0]) < _mean_class(sides[1][0]):
            sides.reverse()
        first = self._grow(*sides[0], price, most_worth - price, depth + 1)
        most_worth = max((risk - first.risk) / (first.splits + 1), risk - first.node.risk)
        second = self._grow(*sides[1], price, min(most_worth, ceiling) - price, depth + 1)
        merged = _weakest_link(node, first, second)
        if node.cp > price:
            return merged
        node.feature, node.levels, node.left, node.right = -1, None, None, None
        return _Subtree(node, risk, 0)

    def _split(self, node: CartNode, places: Places) -> bool:
        node.feature, node.gain, codes, left = best_split(
            table_of(self._table),
            self._rows[places],
            self.y[places],
            self._draws[places],
            self.weights[places],
            node.class_weights,
            self._limits.minbucket,
            self._limits.information,
            self._entropies,
        )
        if node.is_leaf:
            return False
        book = self._table.codebook
        values = book.values(node.feature)
        known = codes < len(values)
        if book.n_levels[node.feature]:
            node.levels = frozenset(codes[known & ~left].tolist())
            node.missing_left = True
        else:
            if not (known & left).any():  # Only the missing values go left.
                left = ~left
            below, above = values[codes[known & left]], values[codes[known & ~left]]
            node.threshold = _threshold(below[-1], above, book.quantised[node.feature])
        if known.all():  # What the node never saw follows most of its rows.
            missing_left = 2 * self._draws[places][self.goes_left(node, places)].sum() >= node.rows
        else:
            missing_left = left[-1]
        node.missing_left, node.gaps = bool(missing_left), not known.all()
        if node.levels is not None:
            node.levels = frozenset(codes[known & (left != missing_left)].tolist())
        return True


def _threshold(below: float, above: NDArray[np.float64], quantised: bool) -> float:
    if not len(above):
        return math.inf
    if quantised:
        return float(below)
    # rpart asks x < midpoint, and a stored split asks x <= threshold.
    return float(max(below, math.nextafter(below / 2 + above[0] / 2, -math.inf)))


def _mean_class(node: CartNode) -> float:
    shares = node.class_weights / node.class_weights.sum()
    return float(np.cumsum(shares * np.arange(len(shares)))[-1])


def _weakest_link(node: CartNode, first: _Subtree, second: _Subtree) -> _Subtree:
    """Sets the node's worth per split, not counting a child that would be pruned before it."""

    def worth() -> float:
        return (node.risk - (sides[0].risk + sides[1].risk)) / (
            sides[0].splits + sides[1].splits + 1
        )

    sides = [first, second] if first.node.cp < second.node.cp else [second, first]
    for index, side in enumerate(sides):
        if worth() <= side.node.cp:
            break
        sides[index] = _Subtree(side.node, side.node.risk, 0)
    node.cp = worth()
    return _Subtree(node, sides[0].risk + sides[1].risk, sides[0].splits + sides[1].splits + 1)
