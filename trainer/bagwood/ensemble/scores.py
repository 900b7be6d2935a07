"""A forest's answers and scores on the test rows, or on the out-of-bag rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.kernels.predict import tally as sums
from bagwood.tasks import task_for
from bagwood.tasks.base import Losses, Task


@dataclass
class Scores:
    tally: Any
    """The task's kind of `Tally`."""
    truth: NDArray[Any]
    rows: NDArray[Any]
    """Their positions in the test or training table."""
    losses: Losses

    @classmethod
    def of_no_trees(cls, task: Task, truth: NDArray[Any], rows: NDArray[Any]) -> "Scores":
        return cls(task.tally(len(rows)), truth, rows, np.empty((0, task.n_sums)))

    @classmethod
    def of_answers(
        cls, tally: Any, truth: NDArray[Any], rows: NDArray[Any], n_trees: int
    ) -> "Scores":
        """For trees that answer only together. Each size of forest is given the losses of all."""
        task = task_for(tally.task.family, tally.task.n_classes)
        answers = np.where(tally.voters > 0, tally.prediction, task.abstention)
        votes = {"votes": answers.astype(task.vote_dtypes["votes"])[None]}
        losses = task.tally(len(answers)).add(votes, truth, task.centre(truth))
        return cls(tally, truth, rows, losses.repeat(n_trees, axis=0))

    def first(self, n_trees: int) -> "Scores":
        """The scores of fewer trees. Totals cannot tell what those said of each row."""
        if n_trees == len(self.losses):
            return self
        return Scores(self.task.tally(len(self.rows)), self.truth, self.rows, self.losses[:n_trees])

    def of_target(self, target: int) -> "Scores":
        """The scores of one of the targets by itself."""
        truth = self.task.of_target(target, "truth", self.truth)
        losses = self.task.of_target(target, "losses", self.losses)
        return replace(self, tally=self.tally.of_target(target), truth=truth, losses=losses)

    @property
    def task(self) -> Task:
        return self.tally.task

    @cached_property
    def centre(self) -> Any:
        return self.task.centre(self.truth)

    @property
    def n_scored(self) -> int:
        return int(self.losses[-1, sums.FOREST_ROWS])

    @property
    def curve(self) -> NDArray[np.float64]:
        return self.task.score_curve(self.losses)

    @property
    def score(self) -> float:
        return float(self.curve[-1])

    @property
    def single_tree_score(self) -> float:
        return self.task.single_tree_score(self.losses)

    @property
    def scored(self) -> NDArray[np.bool_]:
        """Which rows have a known answer and at least one vote."""
        return self.task.is_known(self.truth) & (self.tally.voters > 0)

    @property
    def confusion(self) -> NDArray[np.int64]:
        """As (true, predicted). One more row counts any classes that training never saw."""
        n_classes, scored = self.task.n_classes, self.scored
        truth = self.truth[scored].astype(np.int64)
        n_true = max(n_classes, truth.max(initial=0) + 1)
        cells = truth * n_classes + self.tally.prediction[scored]
        return np.bincount(cells, minlength=n_true * n_classes).reshape(n_true, n_classes)
