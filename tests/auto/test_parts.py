"""The parts of the automatic forest, each against plain arithmetic."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, softmax

from bagwood.ensemble.auto.additive import fit_additive
from bagwood.ensemble.auto.bins import Bins
from bagwood.ensemble.auto.chains import Chain, grower_for
from bagwood.ensemble.auto.choosing import BestLength, mix
from bagwood.ensemble.auto.problem import Problem
from bagwood.ensemble.auto.recipes import RECIPES, step_size
from bagwood.kernels.boost.answers import probabilities
from bagwood.kernels.boost.bins import smooth
from bagwood.kernels.encode.codebook import encode_table
from bagwood.learners.binary import BinaryRouter
from bagwood.trees import TreeBlock

SEED = np.uint64(1)


def awkward_table(n_rows=400):
    """Gaps, a category, ties, a long tail, a constant and an empty column."""
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, 6))
    X[:, 1], X[:, 2], X[:, 3] = random.integers(0, 9, n_rows), X[:, 2].round(), np.exp(4 * X[:, 3])
    X[:, 4], X[:, 5] = 7, np.nan
    signal = X[:, 0] + X[:, 1] % 3 + np.abs(X[:, 2])
    X[random.random(X.shape) < 0.1] = np.nan
    return X, encode_table(X, np.array([0, 12, 0, 0, 0, 0]), 1), signal


def problem_of(signal, n_classes, weights=None, groups=None):
    cuts = np.quantile(signal, np.linspace(0, 1, n_classes + 1)[1:-1])
    y = np.digitize(signal, cuts) if n_classes else signal
    return Problem.of(y, n_classes, weights, groups, SEED)


def answers_of(trees, X):
    block = TreeBlock.of(trees)
    values = block.arrays["leaf_value"].reshape(len(block.arrays["leaf_weight"]), -1)
    return values[BinaryRouter(block).leaves(X)].sum(axis=0)


def test_probabilities_are_the_logistic_function_and_the_softmax():
    scores = np.random.default_rng(0).normal(size=(500, 4)) * [0.01, 1, 5, 500]
    np.testing.assert_allclose(probabilities(scores), softmax(scores, axis=1), 1e-7, 1e-16)
    np.testing.assert_allclose(probabilities(scores[..., None])[..., 0], expit(scores), 1e-7, 1e-16)


def test_folds_keep_groups_whole_and_share_out_each_class():
    y, groups = np.repeat([0, 1, 2], [80, 18, 2]), np.arange(100) // 4
    counts = np.zeros((3, 5))
    np.add.at(counts, (y, Problem.of(y, 3, None, None, SEED).folds), 1)
    assert np.ptp(counts, axis=1).max() <= 1
    folds = Problem.of(y.clip(0, 1), 2, None, groups, SEED).folds
    assert (np.ptp(folds.reshape(-1, 4), axis=1) == 0).all() and set(folds) == set(range(5))


@pytest.mark.parametrize("n_classes", [0, 2, 4])
def test_a_leaf_takes_newtons_step_drawn_toward_its_ancestors(n_classes):
    X, table, signal = awkward_table()
    problem = problem_of(signal, n_classes, np.random.default_rng(1).random(len(X)))
    start = np.random.default_rng(2).normal(size=(2, len(X), problem.n_scores)) / 3
    chain = Chain(problem, RECIPES[0], table, 0, start.copy())
    tree = chain.add(chain.choose_splits(grower_for(RECIPES[0], table), SEED), 3)
    leaves = BinaryRouter(TreeBlock.of([tree])).leaves(X)[0]

    def paths(node=0, first=0):
        """Each leaf's list of the ranges of leaves below its ancestors, and the next node."""
        if tree["feature"][node] < 0:
            return [[(first, first + 1)]], node + 1
        left, node = paths(node + 1, first)
        right, node = paths(node, first + len(left))
        return [[(first, first + len(left + right)), *path] for path in left + right], node

    shrinkage = RECIPES[0].shrinkage * (0.4 if n_classes else 1)
    for which, weights in enumerate([problem.bag_weights(0), problem.weights]):
        answers = problem.answers(start[which])
        curvatures = answers * (1 - answers) if n_classes else np.ones_like(answers)
        for leaf, path in enumerate(paths()[0]):
            value = 0
            for first, end in path:
                own = weights * (first <= leaves) * (leaves < end)
                value = own @ problem.residuals(answers) + shrinkage * value
                value = value / (own @ curvatures + shrinkage)
                value = value.clip(-4, 4) if n_classes else value
            moved = (chain.scores - start)[which, leaves == leaf]
            np.testing.assert_allclose(moved, np.tile(step_size(3) * value, (len(moved), 1)))
    np.testing.assert_allclose(answers_of([tree], X), (chain.scores - start)[1], atol=1e-12)


@pytest.mark.parametrize("n_classes", [0, 3])
def test_the_targets_of_a_fold_do_not_reach_its_own_scores(n_classes):
    _, table, signal = awkward_table()
    problem = problem_of(signal, n_classes)
    left_out, found = problem.folds == 2, []
    for _ in range(2):
        chain = Chain(problem, RECIPES[1], table, 2, np.zeros((2, len(signal), problem.n_scores)))
        for position in range(4):
            seed = np.uint64(position)
            chain.add(chain.choose_splits(grower_for(RECIPES[1], table), seed), position)
        found.append(chain.scores)
        problem.y[left_out] = problem.y[left_out][::-1]
    assert np.array_equal(found[0][0], found[1][0]) and found[0][0, left_out].any()
    assert not np.array_equal(found[0][1], found[1][1])


@pytest.mark.parametrize("feature", range(4))
def test_smoothing_multiplies_by_the_prior_covariance(feature):
    _, table, signal = awkward_table()
    bins = Bins.of(table.codebook, feature, table.column(feature), np.ones(len(signal)))
    line, steps, own = bins.prior
    size, walked = len(line), np.cumsum(steps)
    shares = np.random.default_rng(0).dirichlet(np.ones(size))
    centring = np.eye(size) - shares
    covariance = np.outer(line, line) + np.minimum.outer(walked, walked) + np.diag(own)
    shares, found = shares[:, None].repeat(size, axis=1), np.empty((size, size))
    smooth(np.array([0, size]), shares, *bins.prior, np.eye(size), found)
    np.testing.assert_allclose(found, centring @ covariance @ centring.T, atol=1e-12)


@pytest.mark.parametrize("n_classes", [0, 2, 4])
def test_the_additive_models_trees_answer_as_its_bins_do(n_classes):
    X, table, signal = awkward_table()
    problem = problem_of(signal, n_classes)
    additive = fit_additive(problem, table, SEED)
    np.testing.assert_allclose(answers_of(additive.trees, X), additive.scores.mean(1), atol=1e-12)
    left_out = problem.base + additive.scores[np.arange(len(X)), problem.folds]
    assert problem.mean_loss(left_out) < 0.75 * problem.mean_loss(problem.base + 0 * left_out)


@pytest.mark.parametrize("n_classes", [0, 2, 4])
def test_mixing_weights_give_the_least_loss(n_classes):
    random = np.random.default_rng(0)
    problem = problem_of(signal := random.normal(size=20_000), n_classes)
    slopes = np.linspace(-1, 1, n_classes) if n_classes > 2 else np.ones(1)
    parts = [np.outer(k * signal + random.normal(size=len(signal)), slopes) for k in (1, 2, -1)]
    parts = np.array(parts) / 2
    recipes = [BestLength(problem, problem.base + part) for part in parts]
    weights, honest = mix(problem, problem.base, recipes)

    def loss(weights):
        return problem.mean_loss(problem.base + np.tensordot(weights, parts, 1))

    best = minimize(loss, np.ones(3), bounds=[(0, None)] * 3)
    assert weights[2] == 0 and loss(weights) == pytest.approx(best.fun, rel=1e-3)
    assert problem.mean_loss(honest) == pytest.approx(best.fun, rel=2e-3)


def test_a_fold_is_scored_at_the_round_that_the_other_folds_chose():
    problem = problem_of(np.random.default_rng(0).normal(size=100), 0)
    stopping, own = BestLength(problem, np.zeros((100, 1))), problem.folds == 0
    stopping.add_round(np.where(own, problem.y, -0.01 * problem.y)[:, None])  # Luck in one fold.
    assert stopping.best_round == 1 and not stopping.honest[own].any()
    assert stopping.honest[~own].all()
