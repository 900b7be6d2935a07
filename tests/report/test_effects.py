"""The report's Shapley values: that they are right, cheap, and give no row away."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from bagwood import RandomForestClassifier, RandomForestRegressor
from bagwood.data.schema import Column
from bagwood.errors import BagwoodError
from bagwood.explain.shapley import shapley_values
from bagwood.predict.model import Model
from bagwood.report import plot_predictions, write_report
from bagwood.report.sections import effects
from bagwood.report.summaries import effects as summaries
from bagwood.report.summaries.effects import affordable, column_effects
from bagwood.report.summaries.gather import inputs_after_training
from tests.report.support import collisions, words
from tests.support import dataset_of, toy, train


def test_only_a_value_that_many_rows_share_is_left_unrounded():
    cells = np.array([5.0] * 10 + [123.456] + [999.0] * 10)
    assert summaries.rounded(np.unique(cells), cells).tolist() == [5, 120, 999]
    days = np.full(30, 19_803.0)
    assert summaries.rounded(days[:3], days).tolist() == [19_803] * 3


def mixed(n_classes):
    """A number with gaps, a category with one rare level, a date and an order, which all matter."""
    random = np.random.default_rng(0)
    X = np.column_stack([random.normal(size=200), *random.integers(0, 3, (3, 200))])
    y = X @ [2, 1, 1, 1]
    X[::8, 0], X[:3, 1], X[:, 2] = np.nan, 3, X[:, 2] * 400 + 19_000
    if n_classes:
        y = np.digitize(y, np.quantile(y, [0.3] if n_classes == 2 else [0.3, 0.6]))
    columns = (
        Column("number"),
        Column("town", "category", ("Ayr", "Bath", "Cork", "Only three rows")),
        Column("day", "date"),
        Column("size", "ordered", ("S", "M", "L")),
    )
    dataset = dataset_of(X, y)
    return replace(dataset, schema=replace(dataset.schema, columns=columns))


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_the_bins_hold_the_shapley_values_of_many_rows_and_are_drawn(n_classes):
    dataset = mixed(n_classes)
    training, X = train(dataset, 8), dataset.train.X
    inputs = inputs_after_training(Model(training.run), training.scores, dataset)
    found = inputs.picture_data.effects
    values = shapley_values(inputs.model, X)[0].reshape(200, 4, -1)
    moved = np.abs(values).mean(axis=0).sum(axis=1) / (2 if n_classes else 1)
    np.testing.assert_allclose(found.size, np.sort(moved)[::-1])
    assert found.column[0] == 0 and found.bins[:, 2].min() >= 10
    output = found.outputs[found.column == 1][0, 0]
    assert n_classes != 2 or output == 0  # The rarer class.
    in_bath = found.effects[(found.bins[:, :2] == (1, 1)).all(axis=1)][0, 0]
    own = values[X[:, 1] == 1, 1, output]
    np.testing.assert_allclose(in_bath, [own.mean(), *np.quantile(own, [0.1, 0.9])])

    section = effects.section(inputs)
    pictures = [section.blocks[1][0], *section.blocks[3]]
    said = {text for picture in pictures for text in words(picture)}
    assert {"missing", "Bath", "M", "2022-01-08"} <= said and "Only three rows" not in said
    assert [collisions(picture) for picture in pictures] == [[]] * 5
    assert section.findings[0].startswith("It relies most on “number”")


def test_the_work_is_cut_by_rows_then_by_trees_and_then_left_out(monkeypatch):
    model = Model(train(toy(0, 1200), 25).run)
    nodes, plans = len(model.tree(0)["feature"]), []
    for visits in (10**6, 10_000, 1500, 800):
        monkeypatch.setattr(summaries, "_MOST_STEPS", visits * nodes)
        plans.append(affordable(model, 1200))
    assert plans == [(1000, 25), (400, 25), (300, 5), None]


def test_a_table_too_small_to_hide_its_rows_is_not_explained():
    rows = toy(0, 19).train
    assert column_effects(Model(train(dataset_of(rows.X, rows.y), 3).run), rows.X, None) is None


@pytest.mark.slow
def test_a_report_from_python_is_not_flattered_by_the_training_rows(tmp_path):
    train_rows, test_rows = (data := toy(2)).train, data.test
    model = RandomForestClassifier(10, oob_score=True, random_state=0)
    model.fit(train_rows.X, train_rows.y)
    for rows, side, score in (
        (train_rows, "out-of-bag", model.oob_score_),
        (test_rows, "given", model.score(test_rows.X, test_rows.y)),
    ):
        write_report(model, out := tmp_path / "page.html", X=rows.X, y=rows.y)
        page = out.read_text()
        assert f"Accuracy<strong>{score:.2%}" in page and f"{side} rows," in page
        assert ("Shapley summary" in page) == (rows is train_rows)


@pytest.mark.slow
def test_each_of_several_targets_has_its_own_scores_and_effects(tmp_path):
    X = toy(0).train.X
    model = RandomForestRegressor(20, oob_score=True, random_state=0).fit(X, y := X[:, [4, 2]])
    write_report(model, out := tmp_path / "page.html", X=X)
    _, first, second = out.read_text().split("what drives its answers</h2>")
    names = model.model_.manifest.schema.names
    assert f"most on “{names[4]}”" in first[:200] and f"most on “{names[2]}”" in second[:200]
    drawn = plot_predictions(model, X, y, target=1).axes[0].lines[0].get_xydata()
    np.testing.assert_allclose(np.sort(drawn[:, 0]), np.sort(model.predict(X)[:, 1]))
    with pytest.raises(BagwoodError, match="Give target="):
        plot_predictions(model)


@pytest.mark.slow
def test_a_very_wide_sparse_table_has_a_small_report(tmp_path):
    X = sparse.random_array((300, 200_000), density=1e-4, rng=0).tolil()
    X[:, 77] = (y := np.arange(300) % 2)[:, None]
    model = RandomForestClassifier(5, max_features=None, random_state=0).fit(X.tocsr(), y)
    write_report(model, out := tmp_path / "page.html", X=X.tocsr())
    assert "200 most important of 200,000" in out.read_text() and out.stat().st_size < 500_000
