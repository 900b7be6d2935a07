import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import brier_score_loss

from bagwood.ensemble import importance
from bagwood.kernels.predict.leaf_shares import brier_loss
from bagwood.predict.model import Model
from bagwood.tasks.classification import leaf_shares
from tests.support import dataset_of, toy, train


def test_impurity_importance_agrees_with_scikit_learn():
    data = toy()
    theirs = RandomForestClassifier(300, random_state=0).fit(data.train.X, data.train.y)
    ours = Model(train(data, 300).run).importances()
    assert ours.impurity == pytest.approx(theirs.feature_importances_, abs=0.015)
    assert ours.permutation is None


@pytest.mark.parametrize("n_classes", [0, 3])
def test_shuffling_finds_the_columns_that_matter(n_classes, tmp_path):
    run = train(toy(n_classes, 600), 100, tmp_path / "run", permutation_importance=True).run
    found = Model(run).importances()
    assert found.permutation.argmax() == 0
    assert (found.permutation[:3] > 4 * found.permutation_error[:3]).all()
    assert np.abs(found.permutation[3:]).max() < found.permutation[:3].min()


def test_the_standard_error_is_of_the_mean_over_trees():
    model = Model(train(toy(), 30, permutation_importance=True).run)
    losses = np.zeros((30, 6))
    for index in range(30):
        tree = model.tree(index)
        losses[index, tree["used_feature"]] = tree["used_loss"]
    assert model.importances().permutation_error == pytest.approx(losses.std(0, ddof=1) / 30**0.5)


def importances(X, y, trees, weights=None, **options):
    data = dataset_of(X, y, weights=weights)
    return Model(train(data, trees, permutation_importance=True, **options).run).importances()


def test_shuffling_finds_a_column_that_never_changes_the_winning_class():
    random = np.random.default_rng(0)
    X = random.normal(size=(6000, 10))
    y = (random.random(6000) < 0.08 / (1 + np.exp(-4 * X[:, 7]))).astype(int)
    found = importances(X, y, 100, min_samples_leaf=50)
    assert found.permutation.argmax() == 7
    assert found.permutation[7] > 4 * found.permutation_error[7]


def test_the_brier_loss_is_that_of_the_leaves_probabilities():
    data = toy()
    run = train(data, 1, min_samples_leaf=10).run
    trees, y = run.read_trees(0, 1), data.test.y
    leaves = run.manifest.settings.learner.router(trees).leaves(data.test.X)[0]
    expected = brier_score_loss(y, Model(run).tally(data.test.X).shares, scale_by_half=True)
    assert brier_loss(leaf_shares(trees), leaves, y) / len(y) == pytest.approx(expected)


@pytest.mark.parametrize("method", ["bagging", "cart", "obstree"])
def test_a_wide_table_is_scored_on_as_many_rows_as_a_narrow_one(method):
    random = np.random.default_rng(0)
    X = random.integers(2, size=(700, 3), dtype=np.uint8)
    y = (X[:, 0] ^ (random.random(700) < 0.1)).astype(int)
    wide = np.zeros((700, 40_000 if method == "bagging" else 30), np.uint8)
    wide[:, -3:] = X
    found = [importances(table, y, 3, method=method).permutation[-3:] for table in (X, wide)]
    assert found[0][0] > 0.2
    assert found[1] == pytest.approx(found[0])


def test_slabs_of_sorted_rows_are_shuffled_as_well_as_the_whole(monkeypatch):
    X = np.arange(6000.0)[:, None]
    y = (X[:, 0] >= 3000).astype(int)
    monkeypatch.setattr(importance, "_SLAB_CELLS", 1)
    assert importances(X, y, 5).permutation[0] == pytest.approx(0.5, abs=0.03)


def test_rows_of_no_weight_are_not_scored():
    X, counted = toy(n_rows=600).train.X, np.arange(600) % 2
    y = ((X[:, 0] > 0) == counted).astype(int)  # The other rows say the opposite.
    assert importances(X, y, 10, counted * 1.0, method="bagging").permutation[0] > 0.4


@pytest.mark.parametrize("scale", [2.0**-300, 2.0**-83, 2.0**83, 2.0**300])
def test_the_scale_of_the_target_changes_no_importance(scale):
    rows = toy(0).train
    plain, scaled = (importances(rows.X, rows.y * factor, 5) for factor in (1, scale))
    assert scaled.impurity == pytest.approx(plain.impurity, rel=1e-5)
    assert scaled.permutation / scale**2 == pytest.approx(plain.permutation)
    assert scaled.permutation_error / scale**2 == pytest.approx(plain.permutation_error)
