import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

from tests.support import toy, train
from trainer.engine.model import Model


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
