"""The automatic forest as a learner. It has no parameters, since it chooses them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from bagwood.learners.base import Learner

if TYPE_CHECKING:
    from bagwood.learners.contract import Grower, TrainingSet
    from bagwood.tasks.base import Task


@dataclass(frozen=True)
class AutoTrees(Learner):
    name, title, tasks = "auto", "The automatic forest", ("classification", "regression")
    takes_sparse = adds_scores = True

    def fields(self, task: Task) -> dict[str, str]:
        from bagwood.learners.binary import binary_fields

        return binary_fields("float32" if task.n_classes else "float64")

    def grower(self, data: TrainingSet) -> Grower:
        raise TypeError("each of its trees depends on those before; `ensemble.auto` grows them")

    def stops_before(self, usual: Self) -> bool:
        return False

    def tree_seconds(self, n_rows: int, n_features: int) -> float:
        return 1e-4 + 5e-9 * n_rows * n_features

    def tree_bytes(self, n_rows: int, n_features: int, task: Task) -> int:
        """A task holds two sets of scores, their answers, and the copy that it was given."""
        return n_rows * (120 + 6 * 8 * max(task.n_classes, 1)) + 24 * n_features + 2**20
