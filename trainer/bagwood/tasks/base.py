"""What the engine, the store and the report ask of a kind of target.

`Votes` are what some trees say of some rows: a dict of arrays whose first two axes are (tree, row).
One of them is always named "votes". A tally adds them up, in memory that does not grow with trees.
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from bagwood.kernels.predict.tally import N_SUMS
from bagwood.trees import TreeBlock

Votes = dict[str, NDArray[Any]]
Leaves = NDArray[np.uint32]
"""The place in its block of the leaf that each row reached in each tree, as (tree, row)."""
Losses = NDArray[np.float64]
"""For each tree, the sums that `kernels.predict.tally` names, as they stood once it had voted."""
BY_CLASS = ("shares", "vote_count")
"""The arrays whose last axis is of classes."""


@dataclass(frozen=True)
class Task(ABC):
    family: ClassVar[str]
    """Classification or regression. A subclass is read, split and drawn as its family is."""
    metric: ClassVar[str]
    metric_key: ClassVar[str]
    """The metric's name in JSON."""
    outputs: ClassVar[tuple[str, ...]]
    """All that a model can say of a row. Each is an attribute of its tally."""
    dtype: ClassVar[str]
    """Of a target, and of what a leaf holds."""
    unknown: ClassVar[float]
    """Stands for a target that is not known, and for a vote that is not written yet."""
    abstention: ClassVar[float]
    """A tree's vote on a row that it learned from."""

    has_voting: ClassVar[bool] = False
    """Whether the setting `voting` affects how the trees are combined."""

    adds_scores: ClassVar[bool] = False
    """Whether the answer follows from the trees' sum. No part of the forest then has a vote."""

    n_classes: int = 0
    soft: bool = False
    """Whether trees vote with their leaves' probabilities."""

    @abstractmethod
    def tally(self, n_rows: int) -> "Tally":
        """An empty tally."""

    @abstractmethod
    def is_known(self, truth: NDArray[Any]) -> NDArray[np.bool_]: ...

    @abstractmethod
    def score_curve(self, losses: Losses) -> NDArray[np.float64]:
        """The score of the first 1, 2, ... trees on the rows that they voted on; NaN if none."""

    @abstractmethod
    def single_tree_score(self, losses: Losses) -> float:
        """The score of all the single trees' votes together."""

    @abstractmethod
    def leaf_loss(self, tree: TreeBlock) -> Callable[[Leaves, NDArray[Any]], float]:
        """A function of one tree's leaves and the true targets, which sums a proper loss."""

    @abstractmethod
    def leaf_answers(self, trees: TreeBlock) -> NDArray[np.float64]:
        """What each leaf answers, as a row of numbers. The forest's answer is their mean."""

    @property
    def score_words(self) -> str:
        """What its score is called."""
        return self.metric

    @property
    def per_target(self) -> tuple["Task", ...]:
        """The task of each target by itself."""
        return (self,)

    @property
    def n_targets(self) -> int:
        return len(self.per_target)

    def by_target(self, answers: Any) -> list[Any]:
        """Cuts the last axis of `leaf_answers`, of shares or of labels into a part per target."""
        return [answers]

    def of_target(self, target: int, name: str, values: NDArray[Any]) -> NDArray[Any]:
        """One target's part of the votes, output, "truth" or "losses" of that name."""
        return values

    def arrays_of_target(self, target: int, arrays: Votes) -> Votes:
        return {name: self.of_target(target, name, values) for name, values in arrays.items()}

    @property
    def n_sums(self) -> int:
        """The width of its `Losses`."""
        return N_SUMS

    @property
    def vote_dtypes(self) -> dict[str, np.dtype[Any]]:
        """The arrays of stored votes."""
        return {"votes": np.dtype(self.dtype)}

    def row_shape(self, name: str) -> tuple[int, ...]:
        """The shape of one row's part of an output, or of an array of votes."""
        return ()

    def labelled(self, predictions: NDArray[Any], labels: NDArray[Any]) -> NDArray[Any]:
        """Predictions in the user's own terms."""
        return predictions

    def encoded(self, y: NDArray[Any], missing: NDArray[np.bool_], schema: Any) -> NDArray[Any]:
        """Convert a user's targets to the form in which they are scored. It undoes `labelled`."""
        return np.where(missing, self.unknown, y).astype(self.dtype)

    def summary_facts(self, scores: dict[str, Any], classes: Sequence[Any]) -> dict[str, Any]:
        """What a run's summary says beside its metric, given the `Scores` of each scored side."""
        return {}

    def centre(self, truth: NDArray[Any]) -> Any:
        """A number near the targets, which scoring subtracts so that no precision is lost."""
        return 0.0

    def cast(self, trees: TreeBlock, leaves: Leaves) -> Votes:
        """The votes on the rows that reached `leaves`."""
        values = trees.arrays["leaf_value"].take(leaves)
        return {"votes": values.astype(self.vote_dtypes["votes"], copy=False)}

    def as_stored(self, trees: TreeBlock, votes: Votes) -> Votes:
        """The votes in a form that can be added up without the trees."""
        return votes

    def vote_adder(self, trees: TreeBlock) -> Callable[[Any, Leaves], Any]:
        """A function that adds to a tally the votes on rows that reached some leaves."""
        unscored = np.empty(0, self.dtype), 0.0, None, np.zeros((0, self.n_sums))
        return lambda tally, leaves: tally._add(self.cast(trees, leaves), *unscored)

    def among_rows(self, votes: Votes, rows: NDArray[np.uint32], n_rows: int) -> Votes:
        """Puts votes on some rows among `n_rows`. The trees abstain on the others."""
        whole = {}
        for name, part in votes.items():
            filler = self.abstention if name == "votes" else 0
            whole[name] = np.full((len(part), n_rows, *part.shape[2:]), filler, part.dtype)
            whole[name][:, rows] = part
        return whole

    def unknown_targets(self, n_rows: int) -> NDArray[Any]:
        return np.full((n_rows, *self.row_shape("truth")), self.unknown, self.dtype)

    @property
    def bytes_per_vote(self) -> int:
        """The size of one stored vote."""
        parts = self.vote_dtypes.items()
        return sum(dtype.itemsize * int(np.prod(self.row_shape(name))) for name, dtype in parts)

    @property
    def bytes_per_tally(self) -> int:
        """The size of one row's totals."""
        return 8 + self.tally(1).totals.nbytes


class Tally(ABC):
    """Running totals of the votes on some rows."""

    def __init__(self, task: Task, totals: NDArray[Any]) -> None:
        self.task, self.totals = task, totals
        self._voters = np.zeros(len(totals), np.int32)
        self._leader = self._voters - 1

    @property
    def voters(self) -> NDArray[Any]:
        """The number of trees that voted on each row."""
        return self._voters

    @property
    @abstractmethod
    def prediction(self) -> NDArray[Any]:
        """The task's `unknown` where no tree voted."""

    @abstractmethod
    def stored(self) -> dict[str, NDArray[Any]]:
        """The arrays that a run keeps of it, beside `prediction` and `voters`."""

    @abstractmethod
    def stored_totals(self, read: Callable[[str], NDArray[Any]]) -> NDArray[Any]:
        """The totals again, from the arrays that a run keeps."""

    @abstractmethod
    def _add(self, votes: Votes, truth: Any, centre: float, trees: Any, losses: Losses) -> None:
        """`truth` and `losses` are empty if nothing is to be scored."""

    def add(
        self,
        votes: Votes,
        truth: NDArray[Any] | None = None,
        centre: float = 0.0,
        trees: TreeBlock | None = None,
    ) -> Losses:
        """Scores the votes too if it is given the truth, which is on every call or on none.

        Votes that are not `as_stored` need their `trees`.
        """
        votes = {name: np.require(part, None, ("C", "W")) for name, part in votes.items()}
        losses = np.zeros((0 if truth is None else len(votes["votes"]), self.task.n_sums))
        known = np.require([] if truth is None else truth, self.task.dtype, ("C", "W"))
        self._add(votes, known, centre, trees, losses)
        return losses

    def restore(self, totals: NDArray[Any], voters: NDArray[Any]) -> Self:
        """Fills this empty tally with totals that were kept."""
        self.totals[:], self._voters[:] = totals, voters
        return self

    def of_target(self, target: int) -> "Tally":
        return self

    def part(self, rows: slice) -> Self:
        """A view of some rows. What is added to it is added here."""
        return self._with(lambda name: getattr(self, name)[rows])

    def followed_by(self, others: Sequence[Self]) -> Self:
        """One tally of these rows and then the others'."""
        return self._with(lambda name: np.concatenate([getattr(t, name) for t in (self, *others)]))

    def _with(self, array: Callable[[str], NDArray[Any]]) -> Self:
        other = copy.copy(self)
        other.totals, other._voters, other._leader = map(array, ("totals", "_voters", "_leader"))
        return other


def join_votes(parts: Sequence[Votes]) -> Votes:
    """The votes of all their trees."""
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def part_of(votes: Votes, rows: slice | NDArray[np.int64]) -> Votes:
    return {name: np.ascontiguousarray(values[:, rows]) for name, values in votes.items()}
