"""A target that is a class. A leaf holds its heaviest class, and each class's share if it is mixed.

In a majority vote, each tree counts once for its leaf's class. In a soft vote it adds the leaf's
shares. Soft votes therefore also have `leaves`, the number of each row's leaf within its tree. A
store holds `mixed_leaves` in their place, which is -1 where the vote says all. An older run, or one
of several targets, holds `shares`, with a third axis of classes.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bagwood.errors import BagwoodError
from bagwood.kernels.predict import tally as sums
from bagwood.kernels.predict.leaf_shares import LeafShares, add_leaves, brier_loss, fill_shares
from bagwood.kernels.simd.span import frozen
from bagwood.tasks.base import Leaves, Losses, Tally, Task, Votes
from bagwood.trees import TreeBlock

_SLAB_CELLS = 2**20
_MOST_CLASSES_IN_SUMMARY = 26


class Classification(Task):
    family, metric, metric_key = "classification", "accuracy", "accuracy"
    outputs = ("prediction", "shares", "margin")
    dtype, unknown, abstention = "int32", -1, -2
    has_voting = True

    def tally(self, n_rows: int) -> "ClassTally":
        totals = np.zeros((n_rows, self.n_classes), np.float64 if self.soft else np.int32)
        return ClassTally(self, totals)

    def is_known(self, truth: NDArray[Any]) -> NDArray[np.bool_]:
        return truth >= 0

    @np.errstate(invalid="ignore")
    def score_curve(self, losses: Losses) -> NDArray[np.float64]:
        rows = losses[:, sums.FOREST_ROWS]
        return (rows - losses[:, sums.FOREST_LOSS]) / rows

    @np.errstate(invalid="ignore")
    def single_tree_score(self, losses: Losses) -> float:
        return float(1 - losses[:, sums.TREE_LOSS].sum() / losses[:, sums.TREE_ROWS].sum())

    def leaf_loss(self, tree: TreeBlock) -> Callable[[Leaves, NDArray[Any]], float]:
        return partial(brier_loss, leaf_shares(tree))

    def leaf_answers(self, trees: TreeBlock) -> NDArray[np.float64]:
        values, firsts, classes, shares = leaf_shares(trees)
        answers = np.zeros((len(values), self.n_classes))
        answers[np.arange(len(values)), values] = 1
        if self.soft:
            answers[np.repeat(np.arange(len(values)), np.diff(firsts)), classes] = shares
        return answers

    @cached_property
    def vote_dtypes(self) -> dict[str, np.dtype[Any]]:
        votes = np.min_scalar_type(-self.n_classes)
        return {"votes": votes, "shares": np.dtype("float32")} if self.soft else {"votes": votes}

    def row_shape(self, name: str) -> tuple[int, ...]:
        return (self.n_classes,) if name == "shares" else ()

    def labelled(self, predictions: NDArray[Any], labels: NDArray[Any]) -> NDArray[Any]:
        return labels[predictions]

    def encoded(self, y: NDArray[Any], missing: NDArray[np.bool_], schema: Any) -> NDArray[Any]:
        """A label that training never saw gets the index after the last class."""
        import pandas as pd

        places = pd.Index(schema.labels, dtype=object).get_indexer(pd.Index(y, dtype=object))
        if (places < 0).all() and not missing.all():
            raise BagwoodError(
                f"No label in y is one of the model's classes, such as {schema.classes[0]!r}."
            )
        return super().encoded(np.where(places < 0, self.n_classes, places), missing, schema)

    def summary_facts(self, scores: dict[str, Any], classes: Sequence[Any]) -> dict[str, Any]:
        facts: dict[str, Any] = {}
        if oob := scores.get("oob"):
            unscored = np.setdiff1d(np.arange(self.n_classes), oob.truth[oob.scored])
            facts["oob_unscored_classes"] = [str(classes[index]) for index in unscored]
        if scores and self.n_classes <= _MOST_CLASSES_IN_SUMMARY:
            side = next(iter(scores))
            counts = scores[side].confusion.tolist()
            facts["confusion"] = {"side": side, "classes": [*map(str, classes)], "counts": counts}
        return facts

    def cast(self, trees: TreeBlock, leaves: Leaves) -> Votes:
        votes = super().cast(trees, leaves)
        return votes | {"leaves": leaves - trees.first_leaves} if self.soft else votes

    def as_stored(self, trees: TreeBlock, votes: Votes) -> Votes:
        if "leaves" not in votes:
            return votes
        winners = votes["votes"]
        shares = np.zeros((*winners.shape, self.n_classes), np.float32)
        fill_shares(leaf_shares(trees), winners, votes["leaves"] + trees.first_leaves, shares)
        return {"votes": winners, "shares": shares}

    def vote_adder(self, trees: TreeBlock) -> Callable[[Any, Leaves], Any]:
        if self.soft:
            return partial(ClassTally.add_leaves, shares=leaf_shares(trees))
        return super().vote_adder(trees)


def leaf_shares(trees: TreeBlock) -> LeafShares:
    arrays, starts = trees.arrays, trees.starts
    values, classes = (frozen(arrays[name], np.int32) for name in ("leaf_value", "mixed_class"))
    firsts = np.zeros(len(values) + 1, np.uint32)
    if len(classes):
        offsets = np.repeat(starts["leaf_value"][:-1], np.diff(starts["mixed_leaf"]))
        firsts[1:] = np.bincount(arrays["mixed_leaf"] + offsets, minlength=len(values)).cumsum()
    return LeafShares(values, frozen(firsts), classes, frozen(arrays["mixed_share"], np.float32))


def with_mixed_leaves(trees: TreeBlock, votes: Votes) -> Votes:
    """Keeps a leaf's number only if it holds several classes, so deep trees store next to none."""
    winners, kept = votes["votes"], np.full(votes["leaves"].shape, -1, np.int32)
    if len(trees.arrays["mixed_leaf"]):
        is_mixed = np.diff(leaf_shares(trees).starts) > 0
        wanted = is_mixed.take(votes["leaves"] + trees.first_leaves) & (winners >= 0)
        kept += wanted * (votes["leaves"].view(np.int32) + 1)
    return {"votes": winners, "mixed_leaves": kept}


def _shares_and_leaves(votes: Votes, trees: TreeBlock | None) -> tuple[LeafShares, Leaves]:
    """Soft votes as places in a table. Its first leaf is pure, and stands for a stored -1."""
    if trees is None:
        classes, starts = frozen(np.empty(0, np.int32)), frozen(np.zeros(2, np.uint32))
        table = LeafShares(classes, starts, classes, frozen(np.empty(0, np.float32)))
        return table, np.zeros(votes["votes"].shape, np.uint32)
    table = leaf_shares(trees)
    if "leaves" in votes:
        return table, votes["leaves"] + trees.first_leaves
    places = (votes["mixed_leaves"] + 1).view(np.uint32)
    places += (places > 0) * trees.first_leaves
    return table._replace(starts=frozen(np.insert(table.starts, 0, 0))), places


class ClassTally(Tally):
    """Its totals are each row's votes, or its summed shares, for each class."""

    @property
    def voters(self) -> NDArray[Any]:
        return self._voters if self.task.soft else self.totals.sum(axis=1)

    @property
    def votes(self) -> NDArray[Any]:
        """What each class got from all the voters, as (row, class)."""
        return self.totals

    @property
    @np.errstate(invalid="ignore")
    def shares(self) -> NDArray[np.float64]:
        """As (row, class). NaN where no tree voted."""
        return self.totals / self.voters[:, None]

    @property
    def prediction(self) -> NDArray[Any]:
        """The index of the class, and of the first in a tie."""
        # Summed shares are divided first, which may round them to the tie that `shares` shows.
        soft = self.task.soft
        winner = self._by_slab(lambda part: (part.shares if soft else part.totals).argmax(axis=1))
        return np.where(self.totals[np.arange(len(winner)), winner] > 0, winner, -1)

    @property
    def margin(self) -> NDArray[np.float64]:
        """The winner's share less the runner-up's."""

        def margin(part: ClassTally) -> NDArray[np.float64]:
            ranked = np.sort(part.shares, axis=1)
            return ranked[:, -1] - (ranked[:, -2] if self.task.n_classes > 1 else 0)

        return self._by_slab(margin)

    def stored(self) -> dict[str, NDArray[Any]]:
        return {"vote_count": self.totals}

    def stored_totals(self, read: Callable[[str], NDArray[Any]]) -> NDArray[Any]:
        return read("vote_count")

    def restore(self, totals: NDArray[Any], voters: NDArray[Any]) -> Self:
        self._leader[:] = super().restore(totals, voters).prediction
        return self

    def add_leaves(self, leaves: Leaves, shares: LeafShares) -> None:
        """Adds soft votes straight from the leaves, without scoring them."""
        add_leaves(shares, leaves, self.totals)
        self._voters += len(leaves)

    def _add(self, votes: Votes, truth: Any, centre: float, trees: Any, losses: Losses) -> None:
        winners, state = votes["votes"], (self.totals, self._voters, self._leader)
        if "leaves" in votes or "mixed_leaves" in votes:
            table, leaves = _shares_and_leaves(votes, trees)
            sums.add_leaf_shares(winners, table, leaves, *state, truth, losses)
        elif "shares" in votes:
            sums.add_shares(winners, votes["shares"], *state, truth, losses)
        elif len(losses):
            sums.add_and_score_votes(winners, self.totals, self._leader, truth, losses)
        else:
            sums.add_votes(winners, self.totals)

    def _by_slab(self, answer: Callable[["ClassTally"], NDArray[Any]]) -> NDArray[Any]:
        """The shares of thousands of classes are too large to have for all rows at once."""
        step = max(1, _SLAB_CELLS // self.totals.shape[1])
        if len(self.totals) <= step:
            return answer(self)
        firsts = range(0, len(self.totals), step)
        return np.concatenate([answer(self.part(slice(at, at + step))) for at in firsts])
