"""Counting votes by sets of rows gives exactly what following each row gives."""

import numpy as np
import pandas as pd
import pytest

from bagwood import RandomForestClassifier, RandomForestRegressor
from bagwood.predict import model as models
from bagwood.predict.model import Model
from bagwood.predict.small_trees import SmallTrees

random = np.random.default_rng(0)
X = random.normal(size=(900, 3))
Y = (X[:, 0] > 0) + 2 * (X[:, 1] + random.normal(size=900) > 0)
X[random.random(X.shape) < 0.05] = np.nan


def hard_rows(model):
    """With values on every side of the thresholds, and a length that fills no whole batch."""
    thresholds = np.concatenate([block.arrays["threshold"] for block in model.blocks()])
    values = [*thresholds, *np.nextafter(thresholds, np.inf), *[np.nan, np.inf, -np.inf] * 200]
    return np.random.default_rng(1).choice(values, (9001, 3))


@pytest.mark.parametrize(
    ("forest", "rows"),
    [
        (RandomForestClassifier(64, voting="majority"), 900),
        (RandomForestClassifier(9, voting="majority", max_depth=2), 900),
        (RandomForestClassifier(15, voting="majority", max_features=None), 300),
        (RandomForestClassifier(31, voting="soft"), 4),  # Some trees are a single leaf.
    ],
)
def test_the_tally_is_the_same(forest, rows, monkeypatch):
    model = forest.set_params(random_state=0, n_jobs=1).fit(X[:rows], Y[:rows]).model_
    new = hard_rows(model)
    expected = model.tally(new)
    monkeypatch.setattr(models, "_MANY_ROWS", 0)
    for threads in 1, 3:
        quick = Model(model.run)
        found = quick.tally(new, threads)
        assert quick._small_trees and not quick._kept
        for name in "totals", "voters", "shares", "prediction", "margin":
            np.testing.assert_array_equal(getattr(found, name), getattr(expected, name))


def test_other_trees_are_left_to_the_usual_way():
    with_levels = pd.DataFrame({"soil": np.array(list("abcd"))[Y]})
    for forest, table in (
        (RandomForestClassifier(9, voting="soft", max_depth=2), X),
        (RandomForestClassifier(9), with_levels),
        (RandomForestRegressor(9), X),
    ):
        model = forest.fit(table, Y).model_
        assert SmallTrees.of(model.manifest, model.n_trees, model.blocks()) is None
