"""`explain` and `bagwood explain`, as users call them."""

import shutil
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import sparse

from bagwood import BagwoodError, RandomForestClassifier, RandomForestRegressor, load
from bagwood.cli import main
from bagwood.explain import files, lazy, results, tables
from tests.estimators.tables import pixel_rows, scene
from tests.explain.oracles import classes_of, mixed_table

X, Y = mixed_table()


@pytest.fixture(autouse=True)
def _without_shap(monkeypatch):
    """It takes seconds to import. `test_with_shap.py` has it."""
    monkeypatch.setattr(results, "find_spec", lambda name: None)


@pytest.fixture(scope="module")
def forest():
    return RandomForestClassifier(5, min_samples_leaf=2, random_state=0).fit(X, classes_of(Y, 3))


def assert_adds_up(explanation, answers):
    total = explanation.base_values + explanation.values.sum(axis=1)
    np.testing.assert_allclose(total, answers, rtol=1e-12, atol=1e-12, strict=True)


def test_columns_are_the_models_whatever_else_the_frame_has(forest):
    found = forest.explain(X[X.columns[::-1]].assign(key="k"))
    assert found.feature_names == list(X) and found.output_names == ["c00", "c01", "c02"]
    assert np.array_equal(found.values, forest.explain(X).values)
    assert_adds_up(found, forest.predict_proba(X))


def test_it_is_indexed_by_position_or_by_name_without_shap(forest):
    why, name = forest.explain(X[:7]), X.columns[1]
    assert why.shape == (7, X.shape[1], 3) and len(why) == len(list(why)) == 7
    assert np.array_equal(why[2].values, why.values[2]) and why[2].feature_names == list(X)
    assert_adds_up(why[1:, :, "c01"], forest.predict_proba(X[1:7])[:, 1])
    column = why[..., 2][:, name]
    assert np.array_equal(column.values, why.values[:, 1, 2])
    assert np.array_equal(column.data, why.data[:, 1], equal_nan=True)
    assert (column.feature_names, column.output_names) == (name, "c02")
    assert why[3][name]["c00"].values == why.values[3, 1, 0]
    assert why[[0, 4], [name, 0]].shape == (2, 2, 3)
    with pytest.raises(KeyError, match="absent"):
        why[:, "absent"]
    with pytest.raises(IndexError, match="3 axes"):
        why[0, 0, 0, 0]
    lazy_rows = forest.explain(dd.from_pandas(X[:7], npartitions=2))[:, name, 2]
    assert np.array_equal(lazy_rows.compute().values, column.values)


def test_a_sparse_matrix_is_explained_as_a_dense_one(monkeypatch):
    rows = sparse.random(60, 30, density=0.08, format="csr", random_state=0)
    model = RandomForestRegressor(3, random_state=0).fit(dense := rows.toarray(), Y[:60])
    monkeypatch.setattr("bagwood.sparse.SMALL_CELLS", 0)  # Or it would be made dense at once.
    assert np.array_equal(model.explain(rows).values, model.explain(dense).values)
    found, expected = (model.partial_dependence(each, 3).average for each in (rows, dense))
    assert np.array_equal(found, expected) and np.ptp(found)


@pytest.mark.parametrize("name", ["forest", "weighted", "regression", "cart"])
def test_models_of_release_0_1_are_explained(name, tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "store/release-0.1.zip", tmp_path)
    rows = pd.read_csv(tmp_path / "table.csv")
    for model in map(load, tmp_path.glob(f"{name}.*")):
        assert_adds_up(model.explain(rows), getattr(model, "predict_proba", model.predict)(rows))
    assert model.explain(rows).values.any()


@pytest.mark.slow
def test_pixels_are_explained_but_shape_features_are_refused():
    images = np.random.default_rng(0).random((40, 64))
    model = RandomForestClassifier(2, image_shape=(8, 8), image_copies=1, random_state=0)
    with pytest.raises(BagwoodError, match="shape features has no Shapley values"):
        model.fit(images, images[:, 27] > 0.5).explain(images)
    model.set_params(shape_features=False).fit(images, images[:, 27] > 0.5)
    assert_adds_up(model.explain(images), model.predict_proba(images))


def test_a_cubes_pixels_are_its_rows():
    rows = pixel_rows(cube := scene())
    model = RandomForestRegressor(3, random_state=0).fit(rows, Y[: len(rows)])
    assert np.array_equal(model.explain(cube).values, model.explain(rows).values)


def test_a_result_that_cannot_fit_in_memory_is_refused(forest, monkeypatch):
    monkeypatch.setattr(tables, "memory_limit", lambda: 10_000)
    with pytest.raises(BagwoodError, match="150 rows would take"):
        forest.explain(X)


def test_a_dask_frame_gives_the_same_bits_lazily(forest):
    frame = dd.from_pandas(X.assign(key=X.index), npartitions=3)
    frame, rows = frame[frame.key >= 60], X[60:]  # The first partition is left empty.
    found, expected = forest.explain(frame), forest.explain(rows)
    assert isinstance(found.values, da.Array) and isinstance(found.base_values, da.Array)
    found = found.compute(scheduler="sync")
    for name in ("values", "base_values", "data"):
        np.testing.assert_array_equal(getattr(found, name), getattr(expected, name), strict=True)
    found, expected = (
        forest.partial_dependence(each, ["age", "town"], individual=True) for each in (frame, rows)
    )
    assert isinstance(found.average, da.Array)
    found = found.compute()
    assert np.array_equal(found.average, expected.average)
    assert np.array_equal(found.individual, expected.individual)


def test_a_dask_array_is_cut_so_that_no_answer_is_large(monkeypatch):
    rows = np.random.default_rng(0).random((90, 3), np.float32)
    model = RandomForestRegressor(3, random_state=0).fit(rows, Y[:90])
    monkeypatch.setattr(lazy, "_CHUNK_CELLS", 60)
    found = model.explain(da.from_array(rows, (50, 2))).values
    assert max(found.chunks[0]) <= 21
    assert np.array_equal(found.compute(), model.explain(rows).values)
    many = model.partial_dependence(da.from_array(rows, (5, 3)), 0).average
    assert np.array_equal(many.compute(), model.partial_dependence(rows, 0).average)
    with pytest.raises(BagwoodError, match="expecting 3"):
        model.explain(da.zeros((4, 2)))


@pytest.fixture
def command(forest, tmp_path, monkeypatch, capsys):
    """Explains in the test's folder, in many small tasks, and returns what was said."""
    monkeypatch.chdir(tmp_path)
    for name, size in (("_WRITTEN_CELLS", 900), ("_LEAST_TASK_ROWS", 25), ("_TASK_WORK", 1)):
        monkeypatch.setattr(files, name, size)
    forest.save("run.zarr")
    X[X.columns[::-1]].assign(key=X.index, base_value_c01=0).to_csv("new.csv", index=False)

    def run(line, code=0):
        with pytest.raises(SystemExit) as stop:
            main(["explain", *line.split()])
        said = capsys.readouterr().err
        assert (stop.value.code or 0) == code, said
        return said

    return run


def test_the_command_writes_what_python_gives(command):
    assert "150 rows" in command(
        "run.zarr new.csv --out why.parquet --id key --trees 4 --threads 2"
    )
    table, model = pd.read_parquet("why.parquet"), load("run.zarr", n_estimators=4)
    expected = model.explain(X)
    assert table.key.astype(int).tolist() == list(X.index)
    assert table.prediction.tolist() == model.predict(X).tolist()
    for k, label in enumerate(model.classes_):
        assert np.array_equal(table[[f"shapley_{c}_{label}" for c in X]], expected.values[..., k])
        assert np.array_equal(table[f"base_value_{label}"], expected.base_values[:, k])


def test_the_command_adds_up_in_regression(command):
    RandomForestRegressor(3, random_state=0).fit(X, Y).save("amount.zarr")
    command("amount.zarr new.csv --out why.csv")
    table = pd.read_csv("why.csv")
    assert list(table)[-5:] == ["base_value", *(f"shapley_{name}" for name in X)]
    np.testing.assert_allclose(table.iloc[:, -5:].sum(axis=1), table.prediction, rtol=1e-12)


def test_the_command_refuses_and_writes_nothing(command):
    xr.Dataset(dict.fromkeys(X, (("y", "x"), np.ones((2, 2))))).to_zarr(
        "cube.zarr", consolidated=False
    )
    assert "is a raster" in command("run.zarr cube.zarr --out why.csv", 1)
    assert "its own column" in command("run.zarr new.csv --out why.csv --id base_value_c01", 1)
    assert "would change the input" in command("run.zarr new.csv --out new.csv", 1)
    alike = pd.DataFrame({"a": Y, "a_b": -Y})
    RandomForestClassifier(1).fit(alike, np.where(Y > 4, "c", "b_c")).save("alike.zarr")
    assert "'shapley_a_b_c'" in command("alike.zarr new.csv --out why.csv", 1)
    assert not Path("why.csv").exists()


@pytest.mark.slow
@pytest.mark.parametrize("classes", [False, True])
def test_several_targets_lie_along_the_last_axis(command, classes):
    y = pd.DataFrame({"p": Y, "q": X.joined.dt.month * 1.0 + Y})
    if classes:
        y = y.assign(p=classes_of(y.p, 2), q=classes_of(y.q, 3))
    kind = RandomForestClassifier if classes else RandomForestRegressor
    model = kind(3, min_samples_leaf=3, random_state=0).fit(X, y)
    answer = (lambda rows: np.hstack(model.predict_proba(rows))) if classes else model.predict
    assert_adds_up(found := model.explain(X), answer(X))
    assert found.output_names[-1] == ("q_c02" if classes else "q")
    curve = model.partial_dependence(X, "age", grid=[30]).average[0]
    np.testing.assert_allclose(curve, answer(X.assign(age=30)).mean(axis=0))

    model.save("both.zarr")
    command("both.zarr new.csv --out both.parquet")
    command("both.zarr new.csv --out one.parquet --target q")
    both = pd.read_parquet("both.parquet")[f"shapley_age_{found.output_names[-1]}"]
    one = pd.read_parquet("one.parquet")["shapley_age_c02" if classes else "shapley_age"]
    assert both.tolist() == one.tolist() == found.values[:, 0, -1].tolist()
