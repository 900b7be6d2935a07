"""One pruned classification tree, as R's rpart grows it."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from bagwood.errors import BagwoodError
from bagwood.kernels.sample import shuffled_order
from bagwood.learners.binary import BinaryRouter, binary_fields
from bagwood.learners.block import Tree, TreeBlock
from bagwood.learners.cart.builder import CartBuilder, Limits
from bagwood.learners.cart.cp_table import grow_with_table
from bagwood.learners.cart.nodes import (
    CART_FIELDS,
    CpRow,
    best_row,
    cart_nodes,
    cp_table,
    prune,
    store,
)
from bagwood.learners.contract import Sample, TrainingSet
from bagwood.learners.setting_checks import settle_choice, settle_folds, settle_number, settle_whole

__all__ = ["Cart", "CpRow", "best_row", "cart_nodes", "cp_table", "prune"]

_STANDARD_ERRORS = {"best": 0, "1se": 1}


@dataclass(frozen=True)
class Cart:
    name: ClassVar[str] = "cart"
    regresses: ClassVar[bool] = False
    feature_field: ClassVar[str] = "feature"

    minsplit: int | None = None
    """The fewest rows in a node that is split: 20, or three times a given `minbucket`."""
    minbucket: int | None = None
    """The fewest rows in a leaf; a third of `minsplit` unless given."""
    cp: float = 0.01
    maxdepth: int = 30
    split: str = "gini"
    xval: int = 10
    """Folds for the cp table's cross-validated error; 0 for none."""
    prune: str | None = None
    """"best" or "1se" prunes to that row of the cp table."""

    def __post_init__(self) -> None:
        if self.minbucket is not None:
            settle_whole(self, "minbucket", 1)
        if self.minsplit is None:
            object.__setattr__(self, "minsplit", 3 * self.minbucket if self.minbucket else 20)
        settle_whole(self, "minsplit", 1)
        settle_number(self, "cp", 0)
        settle_whole(self, "maxdepth", 1, 30)
        settle_choice(self, "split", ("gini", "information"))
        settle_folds(self, "xval")
        settle_choice(self, "prune", (None, *_STANDARD_ERRORS))
        if self.prune and not self.xval:
            raise BagwoodError("prune needs cross-validation; set xval to 2 or more.")

    @classmethod
    def for_bagging(cls, **settings: Any) -> "Cart":
        """Skips cross-validation unless it prunes, since nobody reads a hundred cp tables."""
        return cls(**{"xval": cls.xval if settings.get("prune") else 0, **settings})

    @property
    def limits(self) -> Limits:
        assert self.minsplit is not None
        minbucket = self.minbucket or max(1, round(self.minsplit / 3))
        return Limits(self.minsplit, minbucket, self.maxdepth, self.split == "information")

    def stops_before(self, usual: "Cart") -> bool:
        ours, theirs = self.limits, usual.limits
        return (
            self.prune is not None
            or self.cp > usual.cp
            or ours.minsplit > theirs.minsplit
            or ours.minbucket > theirs.minbucket
            or ours.maxdepth < theirs.maxdepth
        )

    def fields(self, n_classes: int) -> dict[str, str]:
        return binary_fields(n_classes) | CART_FIELDS

    def tree_seconds(self, n_rows: int, n_features: int) -> float:
        return (1 + self.xval) * (2e-3 + 1e-7 * n_rows * n_features)

    def tree_bytes(self, n_rows: int, n_features: int, n_classes: int) -> int:
        return 300 * n_rows + 8 * min(n_rows, 2**16) * n_classes + 16 * n_features

    def grower(self, data: TrainingSet) -> "CartGrower":
        if not data.n_classes:
            raise BagwoodError("CART only classifies; use bagging or a forest for regression.")
        return CartGrower(self, data)

    def router(self, block: TreeBlock) -> BinaryRouter:
        return BinaryRouter(block)


@dataclass(frozen=True)
class CartGrower:
    settings: Cart
    data: TrainingSet

    def grow(self, sample: Sample, seed: np.uint64) -> Tree:
        xval = self.settings.xval
        order = shuffled_order(np.full(1, seed, np.uint64), len(sample.rows)).astype(np.int64)
        return self.grow_with_folds(sample, order % xval if xval else None)

    def grow_with_folds(self, sample: Sample, folds: NDArray[np.int64] | None) -> Tree:
        """`folds` gives the fold of each of the sample's rows, which all its copies share."""
        builder = CartBuilder(self.data, sample, self.settings.limits)
        root, table = grow_with_table(builder, self.settings.cp, folds)
        if self.settings.prune:
            root = root.pruned(best_row(table, _STANDARD_ERRORS[self.settings.prune]).cp)
        return store(root, table)
