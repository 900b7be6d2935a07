from itertools import permutations

import numpy as np
import pytest
from sklearn import metrics

from bagwood.ensemble.scores import Scores
from tests.support import task_of


def scored(task, cast, truth):
    """Added in two blocks, as the reducer would."""
    tally = task.tally(len(truth))
    halves = [{n: v[part] for n, v in cast.items()} for part in (slice(2), slice(2, None))]
    losses = [tally.add(half, truth, task.centre(truth)) for half in halves]
    return Scores(tally, truth, np.arange(len(truth)), np.concatenate(losses))


@pytest.mark.parametrize("order", sorted(set(permutations([1, 1, 2, 2]))))
def test_a_tie_goes_to_the_first_class(order):
    scores = scored(task_of(3), {"votes": np.array(order, np.int8)[:, None]}, np.int32([1]))
    assert scores.tally.prediction.tolist() == [1]
    assert scores.tally.shares.tolist() == [[0, 0.5, 0.5]]
    assert (scores.score, scores.tally.margin[0]) == (1, 0)


@pytest.mark.parametrize("seed", range(5))
def test_majority_scores_agree_with_counting_afresh(seed):
    random = np.random.default_rng(seed)
    votes = random.choice(np.int8([-2, -2, 0, 1, 2, 3]), (9, 300))
    truth = random.integers(-1, 4, 300, np.int32)
    scores = scored(task_of(4), {"votes": votes}, truth)
    for trees in range(1, 10):
        counts = (votes[:trees, :, None] == np.arange(4)).sum(axis=0)
        rows = counts.any(axis=1) & (truth >= 0)
        expected = metrics.accuracy_score(truth[rows], counts.argmax(axis=1)[rows])
        assert scores.curve[trees - 1] == expected
    assert (scores.tally.totals == counts).all()
    assert (scores.confusion == metrics.confusion_matrix(truth[rows], counts.argmax(1)[rows])).all()
    cast = (votes >= 0) & (truth >= 0)
    assert scores.single_tree_score == pytest.approx((votes == truth)[cast].mean())


def test_a_class_that_training_never_saw_is_always_wrong():
    scores = scored(task_of(2), {"votes": np.zeros((3, 2), np.int8)}, np.int32([0, 2]))
    assert scores.score == 0.5
    assert scores.confusion.tolist() == [[1, 0], [0, 0], [1, 0]]


def test_soft_voting_takes_the_mean_share():
    shares = np.float32([[[0.6, 0.4]], [[0.6, 0.4]], [[0.0, 1.0]], [[0, 0]]])
    cast = {"votes": np.int8([[0], [0], [1], [-2]]), "shares": shares}
    scores = scored(task_of(2, soft=True), cast, np.int32([1]))
    assert scores.tally.shares[0] == pytest.approx([0.4, 0.6])
    assert scores.curve.tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize("offset", [0, 1e9])
def test_regression_averages_whatever_the_offset(offset):
    random = np.random.default_rng(0)
    truth = random.normal(size=200)
    votes = np.where(random.random((4, 200)) < 0.6, np.nan, truth + random.normal(size=(4, 200)))
    scores = scored(
        task_of(0), {"votes": np.nan_to_num(votes + offset, nan=np.inf)}, truth + offset
    )
    rows = ~np.isnan(votes).all(axis=0)
    mean = np.nanmean(votes[:, rows], axis=0)
    assert np.isnan(scores.tally.prediction[~rows]).all() and not rows.all()
    assert scores.tally.prediction[rows] - offset == pytest.approx(mean, abs=1e-6)
    assert scores.tally.spread[rows] == pytest.approx(np.nanstd(votes[:, rows], axis=0), abs=1e-6)
    assert scores.score == pytest.approx(metrics.r2_score(truth[rows], mean), abs=1e-6)


@pytest.mark.parametrize("n_classes", [2, 128, 129, 40_000])
def test_a_vote_can_name_every_class_and_abstain(n_classes):
    limits = np.iinfo(task_of(n_classes).vote_dtypes["votes"])
    assert limits.min <= -2 and limits.max >= n_classes - 1
