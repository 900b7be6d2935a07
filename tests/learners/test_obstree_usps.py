"""OBSTree against the figures of Brooks and Hughes-Oliver's study of the USPS digits."""

from collections import Counter

import numpy as np
import pytest

from tests.learners.growing import every_row, predict, read_usps, training_set
from trainer.learners.contract import Sample
from trainer.learners.obstree import Feature, ObsTree, Rule, matches

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def train(data_folder):
    return read_usps(data_folder, "train")


@pytest.fixture(scope="module")
def held_out(data_folder):
    return read_usps(data_folder, "test")


@pytest.mark.parametrize(
    ("present", "absent", "digits"),
    [
        ([40, 72, 168, 216], [7, 27, 117, 124, 171, 230], {1: 806}),
        ([59, 116, 230], [105, 121, 137, 169, 193], {0: 557}),
        ([40, 72, 168, 216], [22, 27, 117, 124, 171, 230], {1: 916, 4: 1}),
        ([24], [72, 88, 103, 105, 119, 136, 149, 151, 198, 213, 220, 229], {7: 454, 9: 2}),
        ([76, 116, 230], [105, 121, 136, 169], {0: 574}),
    ],
)
def test_published_rules_match_the_published_counts(train, present, absent, digits):
    X, y = train
    rule = Rule(*(tuple(Feature(pixel - 1, 0.0) for pixel in side) for side in (present, absent)))
    assert Counter(y[matches(rule, X)].tolist()) == digits


@pytest.mark.parametrize(("completeness", "error", "size"), [(0, 0.1505, 163), (0.75, 0.1425, 150)])
def test_one_tree_does_as_well_as_the_study(train, held_out, completeness, error, size):
    learner, (X, y) = ObsTree(completeness=completeness), held_out
    grower = learner.grower(training_set(*train))
    trees = [grower.grow(every_row(len(train[1])), np.uint64(seed)) for seed in range(5)]
    assert np.median([np.mean(predict(learner, tree, X) != y) for tree in trees]) <= error
    assert max(len(tree["leaf_value"]) for tree in trees) <= size
    assert {value for tree in trees for value in tree["term_value"]} == {0}


def test_a_hundred_bagged_trees_reach_seven_percent(train, held_out):
    learner, (X, y), n_rows = ObsTree.for_bagging(), held_out, len(train[1])
    grower, random = learner.grower(training_set(*train)), np.random.default_rng(0)
    votes = np.zeros((len(y), 10))
    for seed in range(100):
        drawn = np.unique(random.integers(n_rows, size=n_rows), return_counts=True)
        tree = grower.grow(Sample(*map(np.uint32, drawn)), np.uint64(seed))
        votes[np.arange(len(y)), predict(learner, tree, X)] += 1
    assert np.mean(votes.argmax(axis=1) != y) <= 0.07
