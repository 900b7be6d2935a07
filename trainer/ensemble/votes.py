"""What trees answer, and how their answers add up.

A ballot is a dict of arrays whose first two axes are (tree, row): `votes`, and for soft voting also
`shares`, with a third axis of classes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trainer.kernels import tally as sums
from trainer.learners.block import TreeBlock

Ballot = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Voting:
    n_classes: int
    """0 for regression."""
    soft: bool = False

    @property
    def dtypes(self) -> dict[str, np.dtype[Any]]:
        votes = np.min_scalar_type(-self.n_classes) if self.n_classes else np.dtype("float64")
        return {"votes": votes, "shares": np.dtype("float32")} if self.soft else {"votes": votes}

    @property
    def bytes_per_vote(self) -> int:
        return self.dtypes["votes"].itemsize + 4 * self.n_classes * self.soft

    def cast(self, trees: TreeBlock, leaves: NDArray[np.uint32]) -> Ballot:
        """The ballot of the rows that reached `leaves` (tree, row)."""
        values = trees.arrays["leaf_value"]
        ballot = {"votes": values.take(leaves).astype(self.dtypes["votes"], copy=False)}
        if self.soft:
            ballot["shares"] = leaf_shares(trees, leaves, self.n_classes)
        return ballot

    def spread_out(self, ballot: Ballot, rows: NDArray[np.uint32], n_rows: int) -> Ballot:
        """Puts a ballot of some rows among `n_rows`; the trees abstain on the others."""
        abstention = {"votes": -2 if self.n_classes else np.inf, "shares": 0}
        whole = {}
        for name, part in ballot.items():
            shape = (len(part), n_rows, *part.shape[2:])
            whole[name] = np.full(shape, abstention[name], part.dtype)
            whole[name][:, rows] = part
        return whole


def join_ballots(ballots: Sequence[Ballot]) -> Ballot:
    """Along the trees."""
    return {name: np.concatenate([ballot[name] for ballot in ballots]) for name in ballots[0]}


def part_of(ballot: Ballot, rows: slice | NDArray[np.int64]) -> Ballot:
    return {name: np.ascontiguousarray(values[:, rows]) for name, values in ballot.items()}


def leaf_shares(trees: TreeBlock, leaves: NDArray[np.uint32], n_classes: int) -> NDArray[Any]:
    """(tree, row, class): each class's share of the leaf that the row reached."""
    arrays, starts = trees.arrays, trees.starts
    mixed = arrays["mixed_leaf"] + np.repeat(
        starts["leaf_value"][:-1], np.diff(starts["mixed_leaf"])
    )
    reached, places = np.unique(leaves, return_inverse=True)
    shares = np.zeros((len(reached), n_classes), np.float32)
    shares[np.arange(len(reached)), arrays["leaf_value"][reached]] = 1
    wanted = np.isin(mixed, reached)
    cells = np.searchsorted(reached, mixed[wanted]), arrays["mixed_class"][wanted]
    shares[cells] = arrays["mixed_share"][wanted]
    return shares[places.reshape(leaves.shape)]


class Tally:
    """Running totals of some rows. Its memory does not grow with the trees."""

    def __init__(self, voting: Voting, n_rows: int) -> None:
        self.voting = voting
        self.totals = np.zeros(
            (n_rows, voting.n_classes or 2),
            np.int32 if voting.n_classes and not voting.soft else np.float64,
        )
        """Votes (or summed shares) per class; for regression, the mean and squared deviations."""
        self._voters = np.zeros(n_rows, np.int32)
        self._leader = np.full(n_rows, -1, np.int32)

    @classmethod
    def join(cls, parts: Sequence["Tally"]) -> "Tally":
        """Along the rows."""
        whole = cls(parts[0].voting, 0)
        for name in ("totals", "_voters", "_leader"):
            setattr(whole, name, np.concatenate([getattr(part, name) for part in parts]))
        return whole

    def add(
        self, ballot: Ballot, truth: NDArray[Any] | None = None, centre: float = 0.0
    ) -> NDArray[np.float64]:
        """Returns the sums that `Curve` is made of, if given the truth (on every call or none).

        `centre` is any number near the targets, so that a large offset costs no precision.
        """
        votes = np.require(ballot["votes"], requirements=("C", "W"))
        losses = np.zeros((0 if truth is None else len(votes), sums.N_SUMS))
        dtype = np.int32 if self.voting.n_classes else np.float64
        known = np.require([] if truth is None else truth, dtype, ("C", "W"))
        if not self.voting.n_classes:
            sums.add_values(votes, self.totals, self._voters, known, centre, losses)
        elif self.voting.soft:
            shares = np.require(ballot["shares"], requirements=("C", "W"))
            sums.add_shares(votes, shares, self.totals, self._voters, known, losses)
        elif truth is None:
            sums.add_votes(votes, self.totals)
        else:
            sums.add_and_score_votes(votes, self.totals, self._leader, known, losses)
        return losses

    @property
    def voters(self) -> NDArray[Any]:
        """Trees that voted on each row."""
        counted = self.voting.n_classes and not self.voting.soft
        return self.totals.sum(axis=1) if counted else self._voters

    @property
    def shares(self) -> NDArray[np.float64]:
        """(row, class); NaN where no tree voted."""
        with np.errstate(invalid="ignore"):
            return self.totals / self.voters[:, None]

    @property
    def prediction(self) -> NDArray[Any]:
        """A class index (the first, in a tie) or the mean; -1 or NaN where no tree voted."""
        if not self.voting.n_classes:
            return np.where(self.voters > 0, self.totals[:, 0], np.nan)
        # Summed shares are divided first, which may round them to the tie that `shares` shows.
        winner = (self.shares if self.voting.soft else self.totals).argmax(axis=1)
        return np.where(self.totals[np.arange(len(winner)), winner] > 0, winner, -1)

    @property
    def margin(self) -> NDArray[np.float64]:
        """The winner's share less the runner-up's."""
        ranked = np.sort(self.shares, axis=1)
        return ranked[:, -1] - (ranked[:, -2] if self.voting.n_classes > 1 else 0)

    @property
    def spread(self) -> NDArray[np.float64]:
        """The standard deviation of the trees' answers, in regression."""
        with np.errstate(invalid="ignore"):
            return np.sqrt(self.totals[:, 1] / self.voters)
