"""Grows one CART tree on a sample, with its cp table, and prunes it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bagwood.kernels.sample import shuffled_order
from bagwood.learners.cart.builder import CartBuilder, CartLimits
from bagwood.learners.cart.cp_table import grow_with_table
from bagwood.learners.cart.learner import Cart
from bagwood.learners.cart.nodes import best_row, store
from bagwood.learners.contract import Sample, TrainingSet
from bagwood.trees import Tree

_STANDARD_ERRORS = {"best": 0, "1se": 1}


@dataclass(frozen=True)
class CartGrower:
    """Grows CART trees on samples of one training set. It is a `Grower`."""

    settings: Cart
    data: TrainingSet

    def grow(self, sample: Sample, seed: np.uint64) -> Tree:
        xval = self.settings.xval
        order = shuffled_order(np.full(1, seed, np.uint64), len(sample.rows)).astype(np.int64)
        return self.grow_with_folds(sample, order % xval if xval else None)

    def grow_with_folds(self, sample: Sample, folds: NDArray[np.int64] | None) -> Tree:
        """`folds` gives the fold of each of the sample's rows, which all its copies share."""
        cart = self.settings
        limits = CartLimits(*cart.least_rows, cart.maxdepth, cart.split == "information")
        builder = CartBuilder(self.data, sample, limits)
        root, table = grow_with_table(builder, self.settings.cp, folds)
        if self.settings.prune:
            root = root.pruned(best_row(table, _STANDARD_ERRORS[self.settings.prune]).cp)
        return store(root, table)
