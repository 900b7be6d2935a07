"""The parameters of the deep tree. They mean what they do in scikit-learn."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from bagwood.kernels.grow.criteria import CRITERIA
from bagwood.learners.base import Learner
from bagwood.learners.deep.directions import DIRECTIONS, from_text
from bagwood.parameters import number, one_of, parameter, share, whole

if TYPE_CHECKING:
    from bagwood.learners.contract import Grower, TrainingSet
    from bagwood.tasks.base import Task


@dataclass(frozen=True)
class DeepTree(Learner):
    name, title, tasks = "deep", "Deep trees (bagging, forest and extra)", tuple(CRITERIA)
    takes_several_targets = True

    takes_sparse = True

    criterion: str = parameter(
        "gini",
        "How a split is scored. gini and entropy (or log_loss) are for classes. squared_error (or "
        "friedman_mse), absolute_error and poisson are for regression.",
        one_of(*(name for names in CRITERIA.values() for name in names)),
    )
    max_features: str | int | float | None = parameter(
        None,
        "How many columns are drawn for each split. Without a limit, all are tried.",
        whole(),
        share(),
        one_of("sqrt", "log2"),
    )
    max_depth: int | None = parameter(None, "The most splits from the root to a leaf.", whole())
    min_samples_split: int | float = parameter(
        2,
        "The fewest distinct rows in a node that is split. A share is of the whole table.",
        whole(2),
        share(),
    )
    min_samples_leaf: int | float = parameter(
        1,
        "The fewest distinct rows in a leaf. A share is of the whole table.",
        whole(),
        share("below 1.0", lambda size: size < 1),
    )
    splitter: str = parameter(
        "best",
        "best searches each drawn column for its best cut. random tries one cut of each, drawn "
        "between the column's least and greatest value in the node.",
        one_of("best", "random"),
    )
    min_weight_fraction_leaf: float = parameter(
        0.0, "The least share of the weight of a tree's sample that a leaf holds.", number(0, 0.5)
    )
    max_leaf_nodes: int | None = parameter(
        None, "The most leaves in a tree. The splits that gain most are made first.", whole(2)
    )
    min_impurity_decrease: float = parameter(
        0.0,
        "The least fall in impurity, times the node's share of the weight, that a split needs.",
        number(0),
    )
    ccp_alpha: float = parameter(
        0.0,
        "Prunes each branch that lowers the tree's impurity by no more than this for each leaf "
        "that it adds.",
        number(0),
    )
    monotonic_cst: tuple[int, ...] | Mapping[str | int, int] | None = parameter(
        None,
        "1 for a column with which the prediction may only rise, and -1 for one with which it may "
        "only fall. With two classes, that is the probability of the second.",
        DIRECTIONS,
        from_text=from_text,
    )

    def grower(self, data: TrainingSet) -> Grower:
        from bagwood.learners.deep.grower import DeepGrower

        return DeepGrower(self, data)

    def features_per_split(self, n_features: int) -> int:
        wanted = self.max_features
        if wanted is None:
            return n_features
        if isinstance(wanted, str):
            return max(
                math.isqrt(n_features) if wanted == "sqrt" else n_features.bit_length() - 1, 1
            )
        return (
            max(int(wanted * n_features), 1)
            if isinstance(wanted, float)
            else min(wanted, n_features)
        )

    @property
    def has_only_row_limit(self) -> bool:
        """Whether nothing but `min_samples_leaf` rules out a cut."""
        return not self.min_weight_fraction_leaf and self.monotonic_cst is None

    def stops_before(self, usual: DeepTree) -> bool:
        return (
            self.max_depth is not None
            or self.min_samples_leaf != usual.min_samples_leaf
            or isinstance(self.min_samples_split, float)
            or self.min_samples_split > usual.min_samples_split
            or max(self.min_weight_fraction_leaf, self.min_impurity_decrease, self.ccp_alpha) > 0
            or self.max_leaf_nodes is not None
            or self.monotonic_cst is not None
        )

    def tree_seconds(self, n_rows: int, n_features: int) -> float:
        depth = min(1.2 * n_rows.bit_length(), self.max_depth or math.inf)
        per_cell = 2e-8 if self.criterion == "absolute_error" else 1e-9
        return 1e-4 + per_cell * n_rows * depth * (self.features_per_split(n_features) + 4)

    def tree_bytes(self, n_rows: int, n_features: int, task: Task) -> int:
        per_row = 92 if task.n_classes else 132  # Without classes, every row ends in its own leaf.
        per_row += 32 * (self.splitter == "random") + 32 * (self.criterion == "absolute_error")
        per_row += 48 * bool(self.max_leaf_nodes or self.ccp_alpha or self.monotonic_cst)
        per_row += 28 * (task.n_targets - 1)
        n_sums = task.n_targets * min(max(each.n_classes for each in task.per_target), n_rows)
        return per_row * n_rows + 24 * n_features + 1024 * n_sums + 2**20


def as_rows(size: int | float, n_rows: int) -> int:
    """A size that is given as a number of rows, or as a share of `n_rows`."""
    return size if isinstance(size, int) else math.ceil(size * n_rows)
