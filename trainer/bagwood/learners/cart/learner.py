"""The parameters of a CART tree. They mean what they do in R's rpart."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from bagwood.errors import BagwoodError
from bagwood.learners.base import FOLDS, Learner
from bagwood.parameters import number, one_of, parameter, whole

if TYPE_CHECKING:
    from bagwood.learners.contract import Grower, TrainingSet
    from bagwood.tasks.base import Task


@dataclass(frozen=True)
class Cart(Learner):
    name, title = "cart", "CART"

    minsplit: int | None = parameter(
        None,
        "The fewest rows in a node that is split: 20, or three times a given minbucket.",
        whole(1, 2**31 - 1),
    )
    minbucket: int | None = parameter(
        None, "The fewest rows in a leaf: a third of minsplit, unless given.", whole(1, 2**29)
    )
    cp: float = parameter(
        0.01, "A split is kept only if it mends this share of the root's errors.", number(0)
    )
    maxdepth: int = parameter(30, "The most splits from the root to a leaf.", whole(1, 30))
    split: str = parameter("gini", "How a split is scored.", one_of("gini", "information"))
    xval: int = parameter(10, "Folds that cross-validate the tree's size.", FOLDS, bagged=0)
    prune: str | None = parameter(
        None,
        "Prunes to the size with the least cross-validated error, or to the smallest within one "
        "standard error of that.",
        one_of("best", "1se"),
        name="pruning",
        option="prune",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "minsplit", self.least_rows[0])
        if self.prune and not self.xval:
            raise BagwoodError("prune needs cross-validation; set xval to 2 or more.")

    @classmethod
    def for_bagging(cls, **given: Any) -> Cart:
        """A tree that is pruned still needs its cross-validation."""
        return cls(**given) if given.get("prune") else super().for_bagging(**given)

    @property
    def least_rows(self) -> tuple[int, int]:
        """`minsplit` and `minbucket`, where one may follow from the other."""
        minsplit = self.minsplit or (3 * self.minbucket if self.minbucket else 20)
        return minsplit, self.minbucket or max(1, round(minsplit / 3))

    def grower(self, data: TrainingSet) -> Grower:
        from bagwood.learners.cart.grower import CartGrower

        return CartGrower(self, data)

    def stops_before(self, usual: Cart) -> bool:
        larger = map(int.__gt__, self.least_rows, usual.least_rows)
        return (
            bool(self.prune) or self.cp > usual.cp or self.maxdepth < usual.maxdepth or any(larger)
        )

    def fields(self, task: Task) -> dict[str, str]:
        from bagwood.learners.cart.nodes import CART_FIELDS

        return super().fields(task) | CART_FIELDS

    def tree_seconds(self, n_rows: int, n_features: int) -> float:
        return (1 + self.xval) * (2e-3 + 1e-7 * n_rows * n_features)

    def tree_bytes(self, n_rows: int, n_features: int, task: Task) -> int:
        return 300 * n_rows + 8 * min(n_rows, 2**16) * task.n_classes + 16 * n_features
