"""The parameters of an OBSTree: a chain of rules, each on several yes-or-no features at once."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from bagwood.learners.base import FOLDS, Learner
from bagwood.parameters import FLAG, number, parameter, whole

if TYPE_CHECKING:
    from bagwood.learners.contract import Grower, Router, TrainingSet
    from bagwood.tasks.base import Task
    from bagwood.trees import TreeBlock


@dataclass(frozen=True)
class ObsTree(Learner):
    """Bagged trees use shorter searches, since voting corrects their errors."""

    name, title, feature_field = "obstree", "OBSTree", "term_column"

    threshold: float | None = parameter(
        None,
        "A feature is present where its number is above this. Unless it is given, pictures are cut "
        "at mid-grey, and other columns at their quantiles.",
        number(),
    )
    completeness: float = parameter(
        0.75, "How much purity a leaf may give up to take more of its class.", number(0)
    )
    starts: int = parameter(40, "Searches for each rule.", whole(1, 100_000), bagged=3)
    steps: int = parameter(10, "Steps in each search.", whole(1, 100_000), bagged=3)
    max_terms: int = parameter(
        16, "The most conditions in a rule. Each one more doubles the last steps.", whole(1, 20)
    )
    max_branches: int = parameter(1000, "The most rules in a tree.", whole(1, 2**31 - 1))
    xval: int = parameter(5, "Folds that cross-validate the tree's size.", FOLDS, bagged=0)
    random_cuts: bool = parameter(
        False,
        "With no threshold, moves each column's cuts at random, so that bagged trees differ more.",
        FLAG,
        bagged=True,
    )

    def grower(self, data: TrainingSet) -> Grower:
        from bagwood.learners.obstree.grower import ObsTreeGrower

        return ObsTreeGrower(self, data)

    def router(self, block: TreeBlock) -> Router:
        from bagwood.learners.obstree.rules import ChainRouter

        return ChainRouter(block)

    def stops_before(self, usual: ObsTree) -> bool:
        return self.max_branches < usual.max_branches or self.xval > usual.xval

    def fields(self, task: Task) -> dict[str, str]:
        from bagwood.learners.obstree.rules import OBSTREE_FIELDS
        from bagwood.trees import common_fields

        return common_fields(task.dtype) | OBSTREE_FIELDS

    def tree_seconds(self, n_rows: int, n_features: int) -> float:
        from bagwood.learners.obstree.chain import SEARCH_ROWS
        from bagwood.learners.obstree.features import cuts_per_column

        branches = min(self.max_branches, n_rows / 50 + 1)
        cells = min(n_rows, SEARCH_ROWS) * min(
            n_features * cuts_per_column(n_features), 2 * n_features + 256
        )
        searches = self.starts * (1 + self.xval / 10) * (self.steps + 30)
        return branches * (2e-4 + 3e-12 * cells * searches)

    def tree_bytes(self, n_rows: int, n_features: int, task: Task) -> int:
        from bagwood.learners.obstree.chain import SEARCH_ROWS
        from bagwood.learners.obstree.features import cuts_per_column

        row_bytes = n_features * (cuts_per_column(n_features) + 1) // 8 + 8
        searched = 3 * min(n_rows, SEARCH_ROWS) * (row_bytes + task.n_classes // 8)
        return n_rows * (row_bytes + 100) + searched + 4000 * row_bytes + 2 ** (self.max_terms + 4)
