"""Adds trees' votes to running totals, one tree after another so that sums never vary.

Votes are (tree, row). Where `losses` has a row per tree, each gets the sums named below, as they
stand after that tree, over the rows whose truth is known. With no rows, nothing is scored.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.kernels.jit import inline, kernel
from bagwood.kernels.predict.leaf_shares import LeafShares

FOREST_ROWS, FOREST_LOSS, TREE_ROWS, TREE_LOSS, TRUTH_SUM, TRUTH_SQUARES = range(6)
N_SUMS = 6

Floats = NDArray[np.float64]
Integers = NDArray[np.int32]


@kernel
def add_votes(votes: NDArray[Any], counts: Integers) -> None:
    """Adds each vote to `counts`, which is (row, class). A negative vote is an abstention."""
    for tree in range(votes.shape[0]):
        for row in range(np.uint64(votes.shape[1])):
            vote = votes[tree, row]
            if vote >= 0:
                counts[row, np.uint64(vote)] += 1


@inline
def _voting_rows(votes: NDArray[Any], room: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """Listed without a branch, since no processor can guess which rows are out of bag."""
    count = np.uint64(0)
    for row in range(np.uint64(len(votes))):
        room[count] = row
        count += np.uint64(votes[row] >= 0)
    return room[:count]


@inline
def _score_tree(votes: NDArray[Any], leader: Integers, truth: Integers, sums: Floats) -> None:
    forest_rows = forest_loss = tree_rows = tree_loss = 0
    for row in range(np.uint64(len(votes))):
        led, voted = (leader[row] >= 0) & (truth[row] >= 0), (votes[row] >= 0) & (truth[row] >= 0)
        forest_rows += led
        forest_loss += led & (leader[row] != truth[row])
        tree_rows += voted
        tree_loss += voted & (votes[row] != truth[row])
    sums[FOREST_ROWS], sums[FOREST_LOSS] = forest_rows, forest_loss
    sums[TREE_ROWS], sums[TREE_LOSS] = tree_rows, tree_loss


@inline
def _add_share(totals: Floats, row: int, label: int, share: float, best: int) -> int:
    """Returns the row's winner, which was `best`, or -1 for none yet. The first wins a tie."""
    totals[row, label] += share
    if best < 0 or totals[row, label] > totals[row, best]:
        return label
    return min(label, best) if totals[row, label] == totals[row, best] else best


@kernel
def add_and_score_votes(
    votes: NDArray[Any], counts: Integers, leader: Integers, truth: Integers, losses: Floats
) -> None:
    """As `add_votes`, and fills `losses`. `leader` is each row's winning class so far, or -1."""
    room = np.empty(votes.shape[1], np.uint32)
    for tree in range(votes.shape[0]):
        for row in _voting_rows(votes[tree], room):
            vote, best = votes[tree, row], leader[row]
            counts[row, np.uint64(vote)] += 1
            if vote != best and (best < 0 or counts[row, vote] + (vote < best) > counts[row, best]):
                leader[row] = vote
        _score_tree(votes[tree], leader, truth, losses[tree])


@kernel
def add_shares(
    votes: NDArray[Any],
    shares: NDArray[np.float32],
    totals: Floats,
    voters: Integers,
    leader: Integers,
    truth: Integers,
    losses: Floats,
) -> None:
    """Adds soft votes, given as `shares` of shape (tree, row, class), to `totals`."""
    for tree in range(votes.shape[0]):
        for row in range(votes.shape[1]):
            if votes[tree, row] >= 0:
                voters[row] += 1
                for label in range(totals.shape[1]):
                    share = shares[tree, row, label]
                    if share > 0:
                        leader[row] = _add_share(totals, row, label, share, leader[row])
        if len(losses):
            _score_tree(votes[tree], leader, truth, losses[tree])


@kernel
def add_leaf_shares(
    votes: NDArray[Any],
    table: LeafShares,
    leaves: NDArray[np.uint32],
    totals: Floats,
    voters: Integers,
    leader: Integers,
    truth: Integers,
    losses: Floats,
) -> None:
    """The same as `add_shares`, at a cost for only the classes in each leaf."""
    _, starts, classes, shares = table
    room = np.empty(votes.shape[1], np.uint32)
    for tree in range(votes.shape[0]):
        for row in _voting_rows(votes[tree], room):
            voters[row] += 1
            first, end = starts[leaves[tree, row]], starts[leaves[tree, row] + 1]
            if first == end:
                leader[row] = _add_share(totals, row, votes[tree, row], 1.0, leader[row])
            for at in range(first, end):
                leader[row] = _add_share(totals, row, classes[at], shares[at], leader[row])
        if len(losses):
            _score_tree(votes[tree], leader, truth, losses[tree])


@inline
def _monotonic_mean(mean: float, vote: float, count: int) -> float:
    """Never falls as `mean` or `vote` rises. Welford's step can, by rounding their difference."""
    blend = mean * ((count - 1) / count) + vote / count
    return min(max(blend, min(mean, vote)), max(mean, vote))


@kernel
def add_values(
    votes: Floats,
    moments: Floats,
    voters: Integers,
    truth: Floats,
    centre: float,
    losses: Floats,
    monotonic: bool,
) -> None:
    """Adds regression votes to `moments`: each row's mean and sum of squared deviations.

    This is Welford's method. A vote that is not finite is an abstention.
    """
    for tree in range(votes.shape[0]):
        for row in range(np.uint64(votes.shape[1])):
            vote = votes[tree, row]
            voted = np.isfinite(vote)
            if voted:
                voters[row] += 1
                step = vote - moments[row, 0]
                if monotonic:
                    moments[row, 0] = _monotonic_mean(moments[row, 0], vote, voters[row])
                else:
                    moments[row, 0] += step / voters[row]
                moments[row, 1] += step * (vote - moments[row, 0])
            if len(losses) and voters[row] and not np.isnan(truth[row]):
                error, offset = moments[row, 0] - truth[row], truth[row] - centre
                losses[tree, FOREST_ROWS] += 1
                losses[tree, FOREST_LOSS] += error * error
                losses[tree, TRUTH_SUM] += offset
                losses[tree, TRUTH_SQUARES] += offset * offset
                if voted:
                    losses[tree, TREE_ROWS] += 1
                    losses[tree, TREE_LOSS] += (vote - truth[row]) * (vote - truth[row])
