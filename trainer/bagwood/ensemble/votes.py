"""What trees answer, and how their answers add up.

A ballot is a dict of arrays whose first two axes are (tree, row). It always has `votes`. For soft
voting it also has `leaves`, the number of each row's leaf within its tree. A store holds `shares`
in their place, with a third axis of classes, so that votes can be counted without the trees.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.kernels.predict import tally as sums
from bagwood.kernels.predict.leaf_shares import LeafShares, add_leaves, fill_shares
from bagwood.kernels.simd.span import frozen
from bagwood.learners.block import TreeBlock

Ballot = dict[str, NDArray[Any]]

_SLAB_CELLS = 2**20


@dataclass(frozen=True)
class Voting:
    n_classes: int
    """0 for regression."""
    soft: bool = False

    @property
    def dtypes(self) -> dict[str, np.dtype[Any]]:
        """Of a stored ballot."""
        votes = np.min_scalar_type(-self.n_classes) if self.n_classes else np.dtype("float64")
        return {"votes": votes, "shares": np.dtype("float32")} if self.soft else {"votes": votes}

    @property
    def bytes_per_vote(self) -> int:
        """In a stored ballot."""
        return self.dtypes["votes"].itemsize + 4 * self.n_classes * self.soft

    @property
    def bytes_per_tally(self) -> int:
        """Of one row's running totals."""
        return 8 + (16 if not self.n_classes else self.n_classes * (8 if self.soft else 4))

    def cast(self, trees: TreeBlock, leaves: NDArray[np.uint32]) -> Ballot:
        """The ballot of the rows that reached `leaves` (tree, row)."""
        values = trees.arrays["leaf_value"]
        ballot = {"votes": values.take(leaves).astype(self.dtypes["votes"], copy=False)}
        if self.soft:
            ballot["leaves"] = leaves - _first_leaves(trees)
        return ballot

    def with_shares(self, trees: TreeBlock, ballot: Ballot) -> Ballot:
        """The ballot as it is stored."""
        if "leaves" not in ballot:
            return ballot
        votes = ballot["votes"]
        shares = np.zeros((*votes.shape, self.n_classes), np.float32)
        fill_shares(leaf_shares(trees), votes, ballot["leaves"] + _first_leaves(trees), shares)
        return {"votes": votes, "shares": shares}

    def spread_out(self, ballot: Ballot, rows: NDArray[np.uint32], n_rows: int) -> Ballot:
        """Puts a ballot of some rows among `n_rows`; the trees abstain on the others."""
        abstention = {"votes": -2 if self.n_classes else np.inf, "leaves": 0}
        whole = {}
        for name, part in ballot.items():
            whole[name] = np.full((len(part), n_rows), abstention[name], part.dtype)
            whole[name][:, rows] = part
        return whole


def join_ballots(ballots: Sequence[Ballot]) -> Ballot:
    """Along the trees."""
    return {name: np.concatenate([ballot[name] for ballot in ballots]) for name in ballots[0]}


def part_of(ballot: Ballot, rows: slice | NDArray[np.int64]) -> Ballot:
    return {name: np.ascontiguousarray(values[:, rows]) for name, values in ballot.items()}


def _first_leaves(trees: TreeBlock) -> NDArray[np.uint32]:
    return trees.starts["leaf_value"][:-1, None].astype(np.uint32)


def leaf_shares(trees: TreeBlock) -> LeafShares:
    arrays, starts = trees.arrays, trees.starts
    values, classes = (
        frozen(arrays["leaf_value"], np.int32),
        frozen(arrays["mixed_class"], np.int32),
    )
    firsts = np.zeros(len(values) + 1, np.uint32)
    if len(classes):
        offsets = np.repeat(starts["leaf_value"][:-1], np.diff(starts["mixed_leaf"]))
        firsts[1:] = np.bincount(arrays["mixed_leaf"] + offsets, minlength=len(values)).cumsum()
    return LeafShares(values, frozen(firsts), classes, frozen(arrays["mixed_share"], np.float32))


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

    @classmethod
    def of(cls, voting: Voting, totals: NDArray[Any], voters: NDArray[Any]) -> "Tally":
        """A copy of totals that were kept, to read or to add to."""
        tally = cls(voting, len(totals))
        tally.totals[:], tally._voters[:] = totals, voters
        if voting.n_classes:
            tally._leader[:] = tally.prediction
        return tally

    def part(self, rows: slice) -> "Tally":
        """A view: what is added to it is added here."""
        part = Tally(self.voting, 0)
        for name in ("totals", "_voters", "_leader"):
            setattr(part, name, getattr(self, name)[rows])
        return part

    def add_leaves(self, shares: LeafShares, leaves: NDArray[np.uint32]) -> None:
        """The soft votes of the rows that reached `leaves` (tree, row), with no scoring."""
        add_leaves(shares, leaves, self.totals)
        self._voters += len(leaves)

    def add(
        self,
        ballot: Ballot,
        truth: NDArray[Any] | None = None,
        centre: float = 0.0,
        trees: TreeBlock | None = None,
    ) -> NDArray[np.float64]:
        """Returns the sums that `Curve` is made of, if given the truth (on every call or none).

        `centre` is any number near the targets, so that a large offset costs no precision. A
        ballot of `leaves` needs its `trees`.
        """
        votes = np.require(ballot["votes"], requirements=("C", "W"))
        losses = np.zeros((0 if truth is None else len(votes), sums.N_SUMS))
        dtype = np.int32 if self.voting.n_classes else np.float64
        known = np.require([] if truth is None else truth, dtype, ("C", "W"))
        if not self.voting.n_classes:
            sums.add_values(votes, self.totals, self._voters, known, centre, losses)
        elif "leaves" in ballot:
            assert trees is not None
            leaves, state = ballot["leaves"] + _first_leaves(trees), (self._voters, self._leader)
            sums.add_leaf_shares(
                votes, leaf_shares(trees), leaves, self.totals, *state, known, losses
            )
        elif self.voting.soft:
            shares = np.require(ballot["shares"], requirements=("C", "W"))
            sums.add_shares(votes, shares, self.totals, self._voters, self._leader, known, losses)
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
        soft = self.voting.soft
        winner = self._by_slab(lambda part: (part.shares if soft else part.totals).argmax(axis=1))
        return np.where(self.totals[np.arange(len(winner)), winner] > 0, winner, -1)

    @property
    def top_share(self) -> NDArray[np.float64]:
        """The winner's."""
        with np.errstate(invalid="ignore"):
            return self.totals.max(axis=1) / self.voters

    @property
    def margin(self) -> NDArray[np.float64]:
        """The winner's share less the runner-up's."""

        def margin(part: Tally) -> NDArray[np.float64]:
            ranked = np.sort(part.shares, axis=1)
            return ranked[:, -1] - (ranked[:, -2] if self.voting.n_classes > 1 else 0)

        return self._by_slab(margin)

    @property
    def spread(self) -> NDArray[np.float64]:
        """The standard deviation of the trees' answers, in regression."""
        with np.errstate(invalid="ignore"):
            return np.sqrt(self.totals[:, 1] / self.voters)

    def _by_slab(self, answer: Callable[["Tally"], NDArray[Any]]) -> NDArray[Any]:
        """The shares of thousands of classes are too large to have for all rows at once."""
        step = max(1, _SLAB_CELLS // self.totals.shape[1])
        if len(self.totals) <= step:
            return answer(self)
        firsts = range(0, len(self.totals), step)
        return np.concatenate([answer(self.part(slice(at, at + step))) for at in firsts])
