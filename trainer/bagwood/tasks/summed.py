"""The tasks of the automatic forest, whose trees add up scores and do not vote.

`leaf_value` is (leaf, score), flattened. With two classes the one score is the log odds of the
second, and with more the probabilities are the softmax of a score for each. In regression the first
score is the prediction, and the second is the root of the error that is usual for such a row.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.kernels.boost.answers import probabilities
from bagwood.kernels.boost.leaves import add_leaf_scores
from bagwood.tasks.base import Leaves, Tally, Task
from bagwood.tasks.classification import Classification, ClassTally
from bagwood.tasks.regression import MeanTally, Regression
from bagwood.trees import TreeBlock


def summed(task: Task) -> Task:
    return SummedClasses(task.n_classes, soft=True) if task.n_classes else SummedQuantity()


def class_scores(scores: NDArray[np.float64], n_classes: int) -> NDArray[np.float64]:
    """A score for each class, on the last axis. That of the first of two classes is zero."""
    if n_classes > 2:
        return scores
    return np.concatenate([np.zeros_like(scores), scores], axis=-1)[..., :n_classes]


def class_probabilities(scores: NDArray[np.float64], n_classes: int) -> NDArray[np.float64]:
    each = class_scores(scores, n_classes)
    return probabilities(each) if n_classes > 1 else np.ones_like(each)


class _Summed(Task):
    adds_scores, has_voting = True, False

    def leaf_answers(self, trees: TreeBlock) -> NDArray[np.float64]:
        return trees.arrays["leaf_value"].astype(np.float64).reshape(-1, trees.n_targets)

    def vote_adder(self, trees: TreeBlock) -> Callable[[Any, Leaves], Any]:
        values = self.leaf_answers(trees)
        return lambda tally, leaves: tally.add_scores(values, leaves)

    def single_tree_score(self, losses: NDArray[np.float64]) -> float:
        return np.nan


class _ScoreTally(Tally):
    """Its totals are each row's scores."""

    def add_scores(self, values: NDArray[np.float64], leaves: Leaves) -> None:
        add_leaf_scores(values, leaves, self.totals)
        self._voters += len(leaves)

    def stored_totals(self, read: Callable[[str], NDArray[Any]]) -> NDArray[Any]:
        return read("scores")


class SummedClasses(_Summed, Classification):
    def tally(self, n_rows: int) -> "ClassScores":
        return ClassScores(self, np.zeros((n_rows, self.n_classes if self.n_classes > 2 else 1)))


class ClassScores(_ScoreTally, ClassTally):
    @property
    def votes(self) -> NDArray[np.float64]:
        return class_probabilities(self.totals, self.task.n_classes) * self.voters[:, None]

    @property
    def shares(self) -> NDArray[np.float64]:
        shares = class_probabilities(self.totals, self.task.n_classes)
        shares[self.voters == 0] = np.nan
        return shares

    @property
    def prediction(self) -> NDArray[Any]:
        return np.where(self.voters > 0, self._by_slab(lambda part: part.shares.argmax(axis=1)), -1)

    def stored(self) -> dict[str, NDArray[Any]]:
        return {"scores": self.totals, "shares": self.shares}


class SummedQuantity(_Summed, Regression):
    def tally(self, n_rows: int) -> "QuantityScores":
        return QuantityScores(self, np.zeros((n_rows, 2)))


class QuantityScores(_ScoreTally, MeanTally):
    @property
    def spread(self) -> NDArray[np.float64]:
        """The size of error that is usual for such a row."""
        return np.where(self.voters > 0, np.square(self.totals[:, 1].clip(0)), np.nan)

    def stored(self) -> dict[str, NDArray[Any]]:
        return {"scores": self.totals, "spread": self.spread}
