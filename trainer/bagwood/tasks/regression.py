"""A target that is a quantity. A leaf holds its rows' mean, and the trees are averaged."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.kernels.predict import tally as sums
from bagwood.tasks.base import Leaves, Losses, Tally, Task, Votes
from bagwood.trees import TreeBlock


@dataclass(frozen=True)
class Regression(Task):
    family, metric, metric_key = "regression", "R²", "r2"
    outputs = ("prediction", "spread")
    dtype, unknown, abstention = "float64", np.nan, np.inf

    monotonic: bool = field(default=False, kw_only=True)
    """Whether the mean must keep the order of the trees' answers, down to its last bit."""

    def tally(self, n_rows: int) -> "MeanTally":
        return MeanTally(self, np.zeros((n_rows, 2)))

    def is_known(self, truth: NDArray[Any]) -> NDArray[np.bool_]:
        return ~np.isnan(truth)

    def centre(self, truth: NDArray[Any]) -> float:
        known = truth[self.is_known(truth)]
        return float(np.median(known)) if len(known) else 0.0

    @np.errstate(invalid="ignore", divide="ignore")
    def score_curve(self, losses: Losses) -> NDArray[np.float64]:
        variation = _variation(losses)
        return np.where(variation > 0, 1 - losses[:, sums.FOREST_LOSS] / variation, np.nan)

    @np.errstate(invalid="ignore", divide="ignore")
    def single_tree_score(self, losses: Losses) -> float:
        loss = losses[:, sums.TREE_LOSS].sum() / losses[:, sums.TREE_ROWS].sum()
        variance = _variation(losses)[-1] / losses[-1, sums.FOREST_ROWS]
        return float(1 - loss / variance) if variance > 0 else np.nan

    def leaf_loss(self, tree: TreeBlock) -> Callable[[Leaves, NDArray[Any]], float]:
        means = tree.arrays["leaf_value"]
        # In order, since `sum` pairs its terms differently on different processors.
        return lambda leaves, y: np.cumsum(np.square(means[leaves] - y))[-1]

    def leaf_answers(self, trees: TreeBlock) -> NDArray[np.float64]:
        return trees.arrays["leaf_value"][:, None]


def _variation(losses: Losses) -> NDArray[np.float64]:
    total = losses[:, sums.TRUTH_SUM]
    return losses[:, sums.TRUTH_SQUARES] - total * total / losses[:, sums.FOREST_ROWS]


class MeanTally(Tally):
    """Its totals are each row's mean vote, and the sum of squared deviations from that."""

    task: Regression

    @property
    def prediction(self) -> NDArray[Any]:
        return np.where(self.voters > 0, self.totals[:, 0], np.nan)

    @property
    @np.errstate(invalid="ignore")
    def spread(self) -> NDArray[np.float64]:
        """The standard deviation of the trees' answers."""
        return np.sqrt(self.totals[:, 1] / self.voters)

    def stored(self) -> dict[str, NDArray[Any]]:
        return {"spread": self.spread}

    def stored_totals(self, read: Callable[[str], NDArray[Any]]) -> NDArray[Any]:
        moments = read("prediction"), np.square(read("spread")) * read("voters")
        return np.nan_to_num(np.column_stack(moments))

    def _add(self, votes: Votes, truth: Any, centre: float, trees: Any, losses: Losses) -> None:
        state = self.totals, self._voters
        sums.add_values(votes["votes"], *state, truth, centre, losses, self.task.monotonic)
