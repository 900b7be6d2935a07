"""Extra trees, criteria and constraints, as users reach them from Python and from the command."""

import pickle

import click
import numpy as np
import pandas as pd
import pytest

import bagwood
from bagwood import BagwoodError, RandomForestClassifier, RandomForestRegressor
from bagwood.cli.train import command
from bagwood.ensemble.methods import settings_for


def houses(n_rows=300):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((n_rows, 2)), columns=["area", "age"])
    X["town"] = rng.choice(list("abcde"), n_rows)
    price = X.area - X.age + (X.town == "b") + rng.normal(size=n_rows)
    return X.mask(rng.random(X.shape) < 0.1), price


@pytest.mark.slow
@pytest.mark.parametrize("voting", [None, "soft", "majority"])
def test_a_constrained_forest_is_monotonic_and_keeps_that_when_saved(voting, tmp_path):
    X, y = houses()
    options = {"monotonic_cst": {"area": 1, "age": -1}, "random_state": 0}
    if voting:
        model, y = (
            bagwood.BaggedTreesClassifier(20, criterion="gini", voting=voting, **options),
            y > 0,
        )
    else:
        model = RandomForestRegressor(20, **options)
    model.fit(X, y, sample_weight=1 + np.arange(len(y)) % 3).save(tmp_path / "run")
    (tmp_path / "pickle").write_bytes(pickle.dumps(model))
    loaded = bagwood.load(tmp_path / "run")
    assert loaded.monotonic_cst == (1, -1, 0)
    for each in (model, loaded, bagwood.load(tmp_path / "pickle")):
        answer = (lambda X, m=each: m.predict_proba(X)[:, 1]) if voting else each.predict
        for name, direction in options["monotonic_cst"].items():
            curves = np.array([answer(X.assign(**{name: x})) for x in np.linspace(-0.1, 1.1, 25)])
            steps = direction * np.diff(curves, axis=0)
            assert steps.min() >= 0 and steps.max() > 0


@pytest.mark.slow
def test_a_forest_is_monotonic_even_where_its_leaves_differ_in_the_last_bit():
    steps = np.linspace(0, 1, 100)
    grid = np.column_stack([np.tile(steps, 100), steps.repeat(100)])
    for seed in (43, 71, 95, 115):
        rng = np.random.default_rng(seed)
        X, y = rng.random((60, 2)), rng.choice([-0.9, -0.1, 0.3, 0.1 + 0.2, 0.7], 60)
        options = {"monotonic_cst": [1, 0], "max_features": 1.0, "random_state": seed}
        model = RandomForestRegressor(10, **options).fit(X, y)
        assert np.diff(model.predict(grid).reshape(100, 100)).min() >= 0
        each = np.array([tree.predict(X) for tree in model])
        np.testing.assert_allclose(model.predict(X), each.mean(axis=0), atol=1e-14)
        np.testing.assert_allclose(model.predict_spread(X), each.std(axis=0), atol=1e-14)
    assert (model.fit(X, np.full(60, 0.1)).predict(X) == 0.1).all()


@pytest.mark.parametrize(
    ("directions", "message"),
    [
        ({"town": 1}, "cannot apply to 'town'"),
        ({"areas": 1}, "Did you mean 'area'"),
        ({7: 1}, "'7', which is not in the table"),
        ([1, 0], "has shape 2 but the input data X has 3 features"),
        ([1, 0.5, 0], "monotonic_cst must be"),
        ([[1, 0, 0]], "monotonic_cst must be"),
        ("area", "monotonic_cst must be"),
    ],
)
def test_a_constraint_that_does_not_fit_the_columns_is_refused(directions, message):
    with pytest.raises(BagwoodError, match=message):
        RandomForestRegressor(monotonic_cst=directions).fit(*houses())


def test_a_constraint_needs_one_number_to_constrain():
    X, y = houses()
    with pytest.raises(BagwoodError, match=r"multiclass .* has 3"):
        RandomForestClassifier(monotonic_cst=[1, 0, 0]).fit(X, np.arange(len(X)) % 3)
    with pytest.raises(BagwoodError, match="multiple outputs"):
        RandomForestRegressor(monotonic_cst=[1, 0, 0]).fit(X, np.column_stack([y, y]))


def test_a_constraint_of_zeros_is_none():
    model = RandomForestRegressor(2, monotonic_cst=np.zeros(3)).fit(*houses())
    assert model.model_.manifest.settings.learner.monotonic_cst is None


@pytest.mark.parametrize(
    ("text", "directions"),
    [
        ("Area=1, age = -1", {"Area": 1, "age": -1}),
        ("size, in m2=+1", {"size, in m2": 1}),
        ("-1,0,1", (-1, 0, 1)),
    ],
)
def test_the_command_reads_directions(text, directions):
    context = command.make_context("train", ["data.csv", f"--monotonic-cst={text}"])
    assert context.params["chosen"] == {"monotonic_cst": directions}
    with pytest.raises(click.BadParameter, match="directions -1, 0 and 1"):
        command.make_context("train", ["data.csv", f"--monotonic-cst={text}2"])


@pytest.mark.parametrize(
    "limit",
    [
        {"min_weight_fraction_leaf": 0.1},
        {"min_impurity_decrease": 0.1},
        {"max_leaf_nodes": 9},
        {"ccp_alpha": 0.1},
        {"monotonic_cst": [1]},
    ],
)
def test_the_command_votes_softly_where_leaves_are_mixed(limit):
    assert settings_for("extra", "classification", 9).voting == "majority"
    assert settings_for("extra", "classification", 9, **limit).voting == "soft"


@pytest.mark.parametrize(("y", "message"), [([-1, 1, 3], "negative"), ([0, 0, 0], "Sum of y")])
def test_poisson_refuses_what_is_no_count(y, message):
    with pytest.raises(BagwoodError, match=message):
        RandomForestRegressor(criterion="poisson").fit(np.eye(3), y)


def test_friedman_mse_is_squared_error_with_a_warning():
    X, y = houses()
    with pytest.warns(FutureWarning, match="friedman_mse"):
        model = RandomForestRegressor(3, criterion="friedman_mse", random_state=0)
    usual = RandomForestRegressor(3, random_state=0).fit(X, y)
    np.testing.assert_array_equal(model.fit(X, y).predict(X), usual.predict(X))


@pytest.mark.slow
def test_extra_trees_learn_from_every_row_and_load_as_what_they_are(tmp_path):
    X, y = houses()
    model = bagwood.ExtraTreesRegressor(5, random_state=0).fit(X, y)
    assert model.score(X.dropna(), y[X.dropna().index]) == pytest.approx(1)
    model.save(tmp_path / "run")
    loaded = bagwood.load(tmp_path / "run")
    assert type(loaded) is type(model) and not loaded.bootstrap
    np.testing.assert_array_equal(loaded.fit(X, y).predict(X[::-1]), model.predict(X[::-1]))
