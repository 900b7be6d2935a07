"""Quantiles and intervals of real forests, and the ways in which such a forest is kept."""

import pickle
import shutil
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.base import clone

from bagwood import BagwoodError, RandomForestClassifier, RandomForestRegressor, load
from bagwood.cli import main


def forest(trees=50, **options):
    return RandomForestRegressor(trees, oob_score=True, random_state=0, n_jobs=1, **options)


def table(target, n=1500, seed=0):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.random((n, 3)), columns=["a", "b", "c"])
    return X, np.array(target(random, X.a, X.b), float)


def uneven(random, a, b):
    return 4 * a + random.normal(0, 0.1 + 2 * b)


def cover(bounds, y):
    return np.mean((bounds[:, 0] <= y) & (y <= bounds[:, 1]))


def command(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    return stop.value.code or 0


@pytest.fixture(scope="module")
def weighted():
    """A forest, its table, and the uneven weights and groups that it was fitted with."""
    X, y = table(uneven, 300)
    rows = {"sample_weight": np.arange(300) % 4, "groups": np.sqrt(np.arange(300) * 9).astype(int)}
    return forest(20).fit(X, y, **rows), X, y, rows


def test_intervals_cover_and_are_narrow_where_the_noise_is_low():
    X, y = table(uneven, 4000, seed=1)
    model = forest(100).fit(*table(uneven))
    bounds = model.predict_interval(X, 0.9)
    assert cover(bounds, y) == pytest.approx(0.9, abs=0.025)
    assert cover(model.predict_interval(X, 0.5), y) == pytest.approx(0.5, abs=0.05)
    widths = np.diff(bounds)
    assert widths[X.b > 0.8].mean() > 1.7 * widths[X.b < 0.2].mean()
    np.testing.assert_array_equal(model.predict_quantiles(X, [0.95, 0.05]), bounds[:, ::-1])
    np.testing.assert_array_equal(model.predict_quantiles(X[:7], 0.05), bounds[:7, 0])


@pytest.mark.parametrize(
    ("target", "least", "most"),
    [
        (lambda random, a, b: (random.random(len(a)) < a**2) * random.lognormal(b), 0, np.inf),
        (lambda random, a, b: np.clip(np.round(random.normal(1 + 4 * a, 0.6)), 1, 5), 1, 5),
        (lambda random, a, b: random.random(len(a)) < a**4, 0, 1),
        (lambda random, a, b: 5.1 * (a > 0.5) + 3.3 * (b > 0.3), 0, 8.4),
        (lambda random, a, b: np.full(len(a), -0.1), -0.1, -0.1),
    ],
    ids=["mostly zero", "ratings", "zero or one", "no noise", "constant"],
)
def test_tied_targets_are_covered_and_their_limits_kept(target, least, most):
    X, y = table(target, seed=1)
    bounds = forest(max_features=1.0).fit(*table(target)).predict_interval(X)
    assert cover(bounds, y) > 0.88
    assert bounds.min() == least and bounds.max() <= most


@pytest.mark.parametrize("trees", [1, 3, 10])
def test_few_trees_still_cover(trees):
    X, y = table(uneven, seed=1)
    assert 0.87 < cover(forest(trees).fit(*table(uneven)).predict_interval(X), y) < 0.96


def test_new_groups_are_covered_when_groups_are_named():
    def patients(seed):
        X, y = table(uneven, 300, seed)
        return X.loc[X.index.repeat(5)], y.repeat(5)

    (X, y), (X_new, y_new) = patients(0), patients(1)
    assert cover(forest().fit(X, y).predict_interval(X_new), y_new) < 0.6
    grouped = forest().fit(X, y, groups=X.index)
    assert cover(grouped.predict_interval(X_new), y_new) == pytest.approx(0.9, abs=0.05)


def test_rows_of_little_weight_hardly_widen_an_interval():
    (X, y), (X_new, y_new) = table(uneven), table(uneven, seed=1)
    y[::2] += np.random.default_rng(2).normal(0, 20, 750)
    model = forest().fit(X, y, sample_weight=np.tile([1e-4, 1], 750))
    assert cover(model.predict_interval(X_new), y_new) == pytest.approx(0.9, abs=0.04)


def test_every_way_of_keeping_a_forest_keeps_its_intervals(weighted, tmp_path):
    model, X, y, rows = weighted
    model.save(tmp_path / "saved")
    (tmp_path / "pickle").write_bytes(pickle.dumps(load(tmp_path / "saved")))
    longer = clone(model).set_params(n_estimators=30, store=tmp_path / "run").fit(X, y, **rows)
    grown = pickle.loads(pickle.dumps(forest(7, warm_start=True).fit(X, y, **rows)))
    kept = [
        pickle.loads(pickle.dumps(model)),
        load(tmp_path / "saved"),
        load(tmp_path / "pickle"),
        load(tmp_path / "run", n_estimators=20),
        grown.set_params(n_estimators=20).fit(X, y, **rows),
    ]
    for other in kept:
        np.testing.assert_array_equal(other.predict_interval(X), model.predict_interval(X))
    with pytest.raises(BagwoodError, match="all its trees together"):
        load(tmp_path / "saved", n_estimators=5).predict_interval(X)

    extended = clone(longer).set_params(store=tmp_path / "saved").fit(X, y, **rows)
    expected = clone(longer).set_params(store=None).fit(X, y, **rows).predict_interval(X)
    for other in (longer, extended, load(tmp_path / "saved"), load(tmp_path / "run")):
        np.testing.assert_array_equal(other.predict_interval(X), expected)


def test_a_saved_model_holds_no_weights_or_groups(weighted, tmp_path):
    weighted[0].save(tmp_path)
    assert not {"truth", "weights", "groups"} & {path.name for path in tmp_path.rglob("*")}


def test_dask_and_xarray_get_the_same_answers_lazily(weighted):
    model, X, *_ = weighted
    expected = model.predict_interval(X)
    frame = model.predict_interval(dd.from_pandas(X, npartitions=3))
    assert frame.columns.tolist() == [0.05, 0.95]
    np.testing.assert_array_equal(frame.compute(), expected)
    pixels = da.from_array(X.to_numpy().reshape(15, 20, 3), (4, 9, 3)).copy()
    pixels[0, 0], expected[0] = np.nan, np.nan
    bounds = model.predict_interval(xr.DataArray(pixels, {"band": X.columns}, ("y", "x", "band")))
    assert bounds.dims == ("y", "x", "quantile") and bounds.chunks
    np.testing.assert_array_equal(bounds.sel(quantile=0.95), expected[:, 1].reshape(15, 20))


def test_the_command_adds_the_bounds(weighted, tmp_path, monkeypatch, capsys):
    model, X, y, _ = weighted
    monkeypatch.chdir(tmp_path)
    model.save("run")
    X.to_parquet("new.parquet")
    assert command("predict", "run", "new.parquet", "--out=out.parquet", "--interval=80%") == 0
    written = pd.read_parquet("out.parquet")
    assert written.columns.tolist() == ["prediction", "spread", "lower", "upper"]
    np.testing.assert_array_equal(written[["lower", "upper"]], model.predict_interval(X, 0.8))

    cube = xr.Dataset({name: (("y", "x"), X[name].to_numpy().reshape(15, 20)) for name in X})
    cube.to_netcdf("cube.nc", engine="h5netcdf")
    assert command("predict", "run", "cube.nc", "--out=map.nc", "--interval=0.8") == 0
    np.testing.assert_array_equal(xr.load_dataset("map.nc").upper.values.ravel(), written.upper)

    RandomForestClassifier(2).fit(X, y > 2).save("classes")
    assert command("predict", "classes", "new.parquet", "--out=no.csv", "--interval=0.8") == 1
    assert "for regression" in capsys.readouterr().err and not Path("no.csv").exists()


@pytest.mark.slow
def test_several_targets_have_intervals_one_at_a_time(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (X, y), (X_new, y_new) = table(uneven), table(uneven, seed=1)
    model = forest().fit(X, pd.DataFrame({"small": y, "large": 1000 * y}))
    with pytest.raises(BagwoodError, match="'small', 'large'"):
        model.predict_interval(X)
    pickle.loads(pickle.dumps(model)).save("run")
    X_new.to_csv("new.csv", index=False)
    line = "predict run new.csv --out out.csv --target large --interval 0.9"
    assert command(*line.split()) == 0
    bounds = pd.read_csv("out.csv")[["lower", "upper"]].to_numpy()
    assert cover(bounds, 1000 * y_new) == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize(("archive", "run"), [("format1", "regression"), ("format2", "weighted")])
def test_runs_of_earlier_releases_give_intervals(archive, run, tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "store" / f"{archive}.zip", tmp_path)
    rows = pd.read_csv(tmp_path / "table.csv")
    bounds = load(tmp_path / run).predict_interval(rows)
    assert cover(bounds, rows["size"]) > 0.85
    assert 0 < np.diff(bounds).mean() < 2 * np.ptp(rows["size"])


@pytest.mark.parametrize("levels", [0, 1.0, 90, np.nan, "0.5", None, [], [[0.1]], [0.5, -0.1]])
def test_a_level_outside_zero_and_one_is_refused(weighted, levels):
    model, X, *_ = weighted
    for predict in (model.predict_quantiles, model.predict_interval):
        with pytest.raises(BagwoodError, match="such as"):
            predict(X, levels)


def test_a_forest_with_no_out_of_bag_errors_says_so():
    X, y = table(uneven, 30)
    with pytest.raises(BagwoodError, match="oob_score=True"):
        RandomForestRegressor(3).fit(X, y).predict_interval(X)
    alone = pickle.loads(pickle.dumps(forest(3).fit(X, y, groups=np.zeros(30))))
    with pytest.raises(BagwoodError, match="two rows or groups"):
        alone.predict_interval(X)
