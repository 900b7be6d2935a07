"""Several targets at once. It is made of a task for each, and they share one set of trees.

Where one target has a number for each row, several have an axis of targets. Where one has an axis
of classes, the classes of all the targets stand side by side. The `Losses` are those of the whole
rows, followed by those of each target.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bagwood.kernels.predict import tally as sums
from bagwood.tasks.base import BY_CLASS, Leaves, Losses, Tally, Task, Votes
from bagwood.trees import TreeBlock

_SAME_FOR_ALL_TARGETS = ("voters", "leaves")


def combined(parts: Sequence[Task]) -> "Several":
    """The task of several targets, which are all of one kind."""
    kind = SeveralClasses if parts[0].family == "classification" else Several
    return kind(sum(part.n_classes for part in parts), parts[0].soft, tuple(parts))


@dataclass(frozen=True)
class Several(Task):
    """Its score is the mean of the targets' scores."""

    parts: tuple[Task, ...] = ()

    def __post_init__(self) -> None:
        inherited = "family metric metric_key outputs dtype unknown abstention has_voting"
        vars(self).update({name: getattr(self.parts[0], name) for name in inherited.split()})

    @property
    def score_words(self) -> str:
        return f"{self.metric}, mean over targets"

    @property
    def per_target(self) -> tuple[Task, ...]:
        return self.parts

    @cached_property
    def _columns(self) -> list[slice]:
        widths = (part.n_classes or 1 for part in self.parts)
        return [slice(*ends) for ends in pairwise(accumulate(widths, initial=0))]

    def by_target(self, answers: Any) -> list[Any]:
        return [answers[..., columns] for columns in self._columns]

    def of_target(self, target: int, name: str, values: NDArray[Any]) -> NDArray[Any]:
        if name in _SAME_FOR_ALL_TARGETS:
            return values
        if name == "losses":
            return values[:, (target + 1) * sums.N_SUMS : (target + 2) * sums.N_SUMS]
        return values[..., self._columns[target] if name in BY_CLASS else target]

    @property
    def n_sums(self) -> int:
        return (1 + len(self.parts)) * sums.N_SUMS

    @cached_property
    def vote_dtypes(self) -> dict[str, np.dtype[Any]]:
        return max(self.parts, key=lambda part: part.n_classes).vote_dtypes

    def row_shape(self, name: str) -> tuple[int, ...]:
        return (self.n_classes if name in BY_CLASS else len(self.parts),)

    def tally(self, n_rows: int) -> "SeveralTally":
        return SeveralTally(self, [part.tally(n_rows) for part in self.parts])

    def is_known(self, truth: NDArray[Any]) -> NDArray[np.bool_]:
        return np.asarray(self.parts[0].is_known(truth).any(axis=1))

    def centre(self, truth: NDArray[Any]) -> Any:
        return [part.centre(column) for part, column in zip(self.parts, truth.T, strict=True)]

    @np.errstate(invalid="ignore")
    def score_curve(self, losses: Losses) -> NDArray[np.float64]:
        """As in scikit-learn, a target that does not vary scores 1 if it is met, and else 0."""
        total, n_scored = np.zeros((2, len(losses)))
        for part, own in zip(self.parts, self._losses_by_target(losses), strict=True):
            curve, scored = part.score_curve(own), own[:, sums.FOREST_ROWS] > 0
            total += scored * np.where(np.isnan(curve), own[:, sums.FOREST_LOSS] == 0, curve)
            n_scored += scored
        return total / n_scored

    def single_tree_score(self, losses: Losses) -> float:
        pairs = zip(self.parts, self._losses_by_target(losses), strict=True)
        scores = np.array([part.single_tree_score(own) for part, own in pairs])
        return np.nan if np.isnan(scores).all() else float(np.nanmean(scores))

    def _losses_by_target(self, losses: Losses) -> list[Losses]:
        return [self.of_target(target, "losses", losses) for target in range(len(self.parts))]

    def _with_trees(self, trees: TreeBlock) -> "zip[tuple[Task, TreeBlock]]":
        return zip(self.parts, trees.by_target(), strict=True)

    def leaf_loss(self, tree: TreeBlock) -> Callable[[Leaves, NDArray[Any]], float]:
        """The mean of the targets' losses."""
        each = [part.leaf_loss(own) for part, own in self._with_trees(tree)]

        def mean_loss(leaves: Leaves, y: NDArray[Any]) -> float:
            pairs = zip(each, np.ascontiguousarray(y.T), strict=True)
            return math.fsum(loss(leaves, truth) for loss, truth in pairs) / len(each)

        return mean_loss

    def leaf_answers(self, trees: TreeBlock) -> NDArray[np.float64]:
        return np.hstack([part.leaf_answers(own) for part, own in self._with_trees(trees)])

    def labelled(self, predictions: NDArray[Any], labels: NDArray[Any]) -> NDArray[Any]:
        each = zip(self.parts, predictions.T, self.by_target(labels), strict=True)
        return np.column_stack([part.labelled(column, own) for part, column, own in each])

    def encoded(self, y: NDArray[Any], missing: NDArray[np.bool_], schema: Any) -> NDArray[Any]:
        each = zip(self.parts, y.T, missing.T, schema.per_target, strict=True)
        return np.column_stack([part.encoded(*own) for part, *own in each])

    def cast(self, trees: TreeBlock, leaves: Leaves) -> Votes:
        values = trees.arrays["leaf_value"].reshape(-1, len(self.parts)).take(leaves, axis=0)
        votes = {"votes": values.astype(self.vote_dtypes["votes"], copy=False)}
        return votes | {"leaves": leaves - trees.first_leaves} if self.soft else votes

    def as_stored(self, trees: TreeBlock, votes: Votes) -> Votes:
        if "leaves" not in votes:
            return votes
        shares = np.empty((*votes["leaves"].shape, self.n_classes), np.float32)
        for target, (part, own) in enumerate(self._with_trees(trees)):
            cast = {
                name: each.copy() for name, each in self.arrays_of_target(target, votes).items()
            }
            shares[..., self._columns[target]] = part.as_stored(own, cast)["shares"]
        return {"votes": votes["votes"], "shares": shares}

    def vote_adder(self, trees: TreeBlock) -> Callable[[Any, Leaves], Any]:
        adders = [part.vote_adder(own) for part, own in self._with_trees(trees)]

        def add_votes(tally: SeveralTally, leaves: Leaves) -> None:
            for add, own in zip(adders, tally.parts, strict=True):
                add(own, leaves)

        return add_votes


class SeveralClasses(Several):
    """Its score is the subset accuracy: a row counts as right only if all its targets are."""

    @property
    def score_words(self) -> str:
        return f"{self.metric}, all targets right"

    def tally(self, n_rows: int) -> "SeveralTally":
        return _SubsetTally(self, super().tally(n_rows).parts)

    def score_curve(self, losses: Losses) -> NDArray[np.float64]:
        return self.parts[0].score_curve(losses)

    def single_tree_score(self, losses: Losses) -> float:
        return self.parts[0].single_tree_score(losses)


def _stacked(name: str) -> Any:
    """A property that holds each target's own, side by side."""
    return property(lambda self: np.column_stack([getattr(part, name) for part in self.parts]))


class SeveralTally(Tally):
    """A tally for each target."""

    task: Several
    totals, prediction = _stacked("totals"), _stacked("prediction")
    shares, margin, spread = _stacked("shares"), _stacked("margin"), _stacked("spread")

    def __init__(self, task: Several, parts: list[Tally]) -> None:
        self.task, self.parts = task, parts

    @property
    def voters(self) -> NDArray[Any]:
        return self.parts[0].voters

    def of_target(self, target: int) -> Tally:
        return self.parts[target]

    def stored(self) -> dict[str, NDArray[Any]]:
        each = [part.stored() for part in self.parts]
        return {name: np.column_stack([own[name] for own in each]) for name in each[0]}

    def stored_totals(self, read: Callable[[str], NDArray[Any]]) -> NDArray[Any]:
        read_once = cache(read)

        def read_own(target: int, name: str) -> NDArray[Any]:
            return self.task.of_target(target, name, read_once(name))

        each = enumerate(self.parts)
        return np.hstack([part.stored_totals(partial(read_own, target)) for target, part in each])

    def restore(self, totals: NDArray[Any], voters: NDArray[Any]) -> Self:
        ends = np.cumsum([part.totals.shape[1] for part in self.parts])
        for part, own in zip(self.parts, np.hsplit(totals, ends[:-1]), strict=True):
            part.restore(own, voters)
        return self

    def part(self, rows: slice) -> Self:
        return type(self)(self.task, [part.part(rows) for part in self.parts])

    def followed_by(self, others: Sequence[Self]) -> Self:
        each = zip(self.parts, *(other.parts for other in others), strict=True)
        return type(self)(self.task, [first.followed_by(later) for first, *later in each])

    def _add(self, votes: Votes, truth: Any, centre: Any, trees: Any, losses: Losses) -> None:
        task, votes = self.task, self.task.as_stored(trees, votes)
        for target, part in enumerate(self.parts):
            if not len(losses):
                part.add(task.arrays_of_target(target, votes))
                continue
            own = part.add(task.arrays_of_target(target, votes), truth[:, target], centre[target])
            task.of_target(target, "losses", losses)[:] = own
        if len(losses):  # The whole rows are only counted, by the target that most of them have.
            losses[:, sums.FOREST_ROWS] = losses[:, sums.FOREST_ROWS :: sums.N_SUMS].max(axis=1)


class _SubsetTally(SeveralTally):
    def _add(self, votes: Votes, truth: Any, centre: Any, trees: Any, losses: Losses) -> None:
        """Takes one tree at a time, to see after each which rows have all their targets right."""
        if not len(losses):
            return super()._add(votes, truth, centre, trees, losses)
        votes, known = self.task.as_stored(trees, votes), truth >= 0
        scored = known.any(axis=1)
        for tree, whole in enumerate(losses):
            own = {name: values[tree : tree + 1] for name, values in votes.items()}
            super()._add(own, truth, centre, None, losses[tree : tree + 1])
            leaders = np.column_stack([part._leader for part in self.parts])
            for answers, rows, loss in (
                (leaders, sums.FOREST_ROWS, sums.FOREST_LOSS),
                (own["votes"][0], sums.TREE_ROWS, sums.TREE_LOSS),
            ):
                counted = scored & (answers[:, 0] >= 0)
                wrong = (known & (answers != truth)).any(axis=1)
                whole[rows], whole[loss] = counted.sum(), (counted & wrong).sum()
