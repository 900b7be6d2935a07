"""Adds trees' votes to running totals, one tree after another so that sums never vary.

Votes are (tree, row). Where `losses` has a row per tree, each gets the sums named below, as they
stand after that tree, over the rows whose truth is known. With no rows, nothing is scored.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from trainer.kernels.jit import inline, kernel

FOREST_ROWS, FOREST_LOSS, TREE_ROWS, TREE_LOSS, TRUTH_SUM, TRUTH_SQUARES = range(6)
N_SUMS = 6

Floats = NDArray[np.float64]
Integers = NDArray[np.int32]


@kernel
def add_votes(votes: NDArray[Any], counts: Integers) -> None:
    for tree in range(votes.shape[0]):
        for row in range(np.uint64(votes.shape[1])):
            vote = votes[tree, row]
            if vote >= 0:
                counts[row, np.uint64(vote)] += 1


@kernel
def add_and_score_votes(
    votes: NDArray[Any], counts: Integers, leader: Integers, truth: Integers, losses: Floats
) -> None:
    """`leader` is each row's winner so far, or -1."""
    for tree in range(votes.shape[0]):
        forest_rows = forest_loss = tree_rows = tree_loss = 0
        for row in range(np.uint64(votes.shape[1])):
            vote, best, known = votes[tree, row], leader[row], truth[row] >= 0
            if vote >= 0:
                counts[row, np.uint64(vote)] += 1
                if vote != best and (
                    best < 0 or counts[row, vote] + (vote < best) > counts[row, best]
                ):
                    best = leader[row] = vote
                tree_rows += known
                tree_loss += known & (vote != truth[row])
            forest_rows += known & (best >= 0)
            forest_loss += known & (best >= 0) & (best != truth[row])
        losses[tree, FOREST_ROWS], losses[tree, FOREST_LOSS] = forest_rows, forest_loss
        losses[tree, TREE_ROWS], losses[tree, TREE_LOSS] = tree_rows, tree_loss


@inline
def _add_row(shares: NDArray[np.float32], totals: Floats, voters: int) -> int:
    """Returns the winner by mean share, as `predict` finds it: dividing can round to a tie."""
    most = 0.0
    for label in range(np.uint64(len(totals))):
        totals[label] += shares[label]
        most = max(most, totals[label])
    winner = 0
    while totals[winner] < 0.999 * most or totals[winner] / voters < most / voters:
        winner += 1
    return winner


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
    for tree in range(votes.shape[0]):
        forest_rows = forest_loss = tree_rows = tree_loss = 0
        for row in range(np.uint64(votes.shape[1])):
            known = len(losses) > 0 and truth[row] >= 0
            if votes[tree, row] >= 0:
                voters[row] += 1
                leader[row] = _add_row(shares[tree, row], totals[row], voters[row])
                tree_rows += known
                tree_loss += known and votes[tree, row] != truth[row]
            if known and voters[row]:
                forest_rows += 1
                forest_loss += leader[row] != truth[row]
        if len(losses):
            losses[tree, FOREST_ROWS], losses[tree, FOREST_LOSS] = forest_rows, forest_loss
            losses[tree, TREE_ROWS], losses[tree, TREE_LOSS] = tree_rows, tree_loss


@kernel
def add_values(
    votes: Floats, moments: Floats, voters: Integers, truth: Floats, centre: float, losses: Floats
) -> None:
    """`moments` holds each row's mean and squared deviations, updated by Welford's method."""
    for tree in range(votes.shape[0]):
        for row in range(np.uint64(votes.shape[1])):
            vote = votes[tree, row]
            voted = np.isfinite(vote)
            if voted:
                voters[row] += 1
                step = vote - moments[row, 0]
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
