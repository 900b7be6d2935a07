"""The votes on several targets add up, and are scored, as scikit-learn's metrics say."""

import numpy as np
import pytest
from sklearn.metrics import r2_score
from sklearn.utils.class_weight import compute_sample_weight

from bagwood.ensemble.sampling import Sampler
from bagwood.ensemble.scores import Scores
from bagwood.ensemble.settings import Sampling
from bagwood.tasks.several import combined
from tests.support import task_of

N_TREES, N_ROWS = 7, 60


def counted(task, votes, truth):
    """Adds the votes in two blocks of trees and two parts of rows, as a run does."""
    tally, centre = task.tally(N_ROWS), task.centre(truth)
    losses = [
        sum(
            tally.part(rows).add({"votes": votes[trees, rows]}, truth[rows], centre)
            for rows in (slice(25), slice(25, None))
        )
        for trees in (slice(3), slice(3, None))
    ]
    return Scores(tally, truth, np.arange(N_ROWS), np.concatenate(losses))


def test_a_row_of_classes_is_right_only_if_all_its_known_targets_are():
    random, sizes = np.random.default_rng(0), [2, 4, 3]
    truth = random.integers(0, sizes, (N_ROWS, 3)).astype(np.int32)
    guesses = random.integers(0, sizes, (N_TREES, N_ROWS, 3))
    votes = np.where(random.random(guesses.shape) < 0.5, truth, guesses).astype(np.int8)
    votes[random.random((N_TREES, N_ROWS)) < 0.6] = -2
    truth[:5, 1] = truth[5] = -1
    scores = counted(combined([task_of(size) for size in sizes]), votes, truth)
    for n_trees in range(1, N_TREES + 1):
        winners = (votes[:n_trees, ..., None] == np.arange(4)).sum(axis=0).argmax(axis=2)
        scored = (votes[:n_trees, :, 0] >= 0).any(axis=0) & (np.arange(N_ROWS) != 5)
        right = (winners == truth) | (truth < 0)
        assert scores.curve[n_trees - 1] == pytest.approx(right.all(axis=1)[scored].mean())
        assert scores.of_target(2).curve[n_trees - 1] == pytest.approx(right[scored, 2].mean())
    assert scores.n_scored == scored.sum() == scores.scored.sum()
    np.testing.assert_array_equal(scores.tally.prediction[scored], winners[scored])
    cast = (votes[..., 0] >= 0) & (np.arange(N_ROWS) != 5)
    alone = ((votes == truth) | (truth < 0)).all(axis=2)[cast].mean()
    assert scores.single_tree_score == pytest.approx(alone)


def test_quantities_score_the_mean_of_their_r2_even_if_one_is_constant():
    random = np.random.default_rng(0)
    truth = random.normal([0, 1e9, 5], [1, 100, 0], (N_ROWS, 3))
    votes = truth + random.normal(0, [1, 50, 0], (N_TREES, N_ROWS, 3))
    scores = counted(combined([task_of(0)] * 3), votes, truth)
    expected = [r2_score(truth, votes[: n + 1].mean(axis=0)) for n in range(N_TREES)]
    np.testing.assert_allclose(scores.curve, expected, rtol=1e-6)
    np.testing.assert_allclose(scores.tally.spread, votes.std(axis=0), rtol=1e-6)
    assert scores.n_scored == N_ROWS


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("balanced", "balanced"),
        ("balanced_subsample", "balanced"),
        ((1, 2, 3, 5, 7), [{0: 1, 1: 2}, {0: 3, 1: 5, 2: 7}]),
    ],
)
def test_the_weights_of_the_targets_classes_multiply(ours, theirs):
    y = np.random.default_rng(0).integers(0, [2, 3], (N_ROWS, 2)).astype(np.int32)
    sampler = Sampler(Sampling(bootstrap=False, class_weight=ours), y, 5)
    sample, _ = sampler.draw(np.uint64(0), np.arange(N_ROWS, dtype=np.uint32))
    np.testing.assert_allclose(sample.weights, compute_sample_weight(theirs, y))
