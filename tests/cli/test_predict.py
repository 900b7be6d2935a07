import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from bagwood import RandomForestClassifier, RandomForestRegressor, load
from bagwood.cli import main
from bagwood.predict import files as predict_files
from tests.estimators.tables import customers, pixel_rows, pixels, scene, trees_of
from tests.support import contents, files_of, on_threads, toy, train


@pytest.fixture
def bagwood(capsys, tmp_path, monkeypatch):
    """Runs in the test's folder, in small tasks, and returns what was printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(predict_files, "_TASK_ROWS", 4)

    def run(line, code=0):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        printed = capsys.readouterr()
        assert (stop.value.code or 0) == code, printed.err
        return printed.out if "--json" in line else printed.err

    return run


@pytest.fixture
def table(tmp_path):
    X, y = customers()
    RandomForestClassifier(9, random_state=0).fit(X, y).save(tmp_path / "run.zarr")
    X = X[X.columns[::-1]].assign(key=[f"{n:04}" for n in range(len(X))])
    X.to_csv(tmp_path / "new.csv", index=False)
    return X


def test_an_unfinished_extension_is_mentioned(bagwood, tmp_path):
    def stop(progress):
        if progress.grown:
            raise KeyboardInterrupt

    train(toy(), 70, run := tmp_path / "toy.zarr")
    pd.DataFrame(toy().test.X, columns=toy().schema.names).to_csv("toy.csv", index=False)
    assert "unfinished" not in bagwood("predict toy.zarr toy.csv --out before.csv")
    with pytest.raises(KeyboardInterrupt):
        train(toy(), 5000, run, replace(on_threads(1), watcher=stop))
    said = bagwood("predict toy.zarr toy.csv --out after.csv")
    assert "5,000 trees is unfinished, so the 70" in said
    assert (tmp_path / "after.csv").read_text() == (tmp_path / "before.csv").read_text()


def save_cube(cube, path):
    if path.endswith(".zarr"):
        cube.to_zarr(path, consolidated=False)
    else:
        cube.to_netcdf(path, engine="h5netcdf")


def open_map(path):
    options = {"consolidated": False} if path.endswith(".zarr") else {}
    return xr.load_dataset(path, decode_coords="all", **options)


@pytest.mark.parametrize(
    ("out", "more"),
    [
        ("out.csv", ""),
        ("out.parquet", "--threads 3"),
        pytest.param("out.csv", "--cluster local --dashboard-port 0", marks=pytest.mark.slow),
    ],
)
def test_a_table_is_answered_in_order(bagwood, table, out, more):
    assert "150 rows" in bagwood(f"predict run.zarr new.csv --out {out} --id key --trees 5 {more}")
    written = pd.read_csv(out, dtype={"key": str}) if "csv" in out else pd.read_parquet(out)
    forest = load("run.zarr", 5)
    assert list(written) == ["key", "prediction", "share_leaves", "share_stays", "margin"]
    assert written.key.tolist() == table.key.tolist()
    assert written.prediction.tolist() == forest.predict(table).tolist()
    assert np.allclose(written.filter(like="share_"), forest.predict_proba(table))
    assert np.allclose(written.margin, abs(written.share_leaves - written.share_stays))


def test_regression_gives_the_spread(bagwood):
    X, _ = pixels(n_rows=20)
    X.to_parquet("new.parquet")
    forest = RandomForestRegressor(4, store="run.zarr").fit(X, X.red / 7)
    bagwood("predict run.zarr new.parquet --out out.parquet")
    expected = pd.DataFrame({"prediction": forest.predict(X), "spread": forest.predict_spread(X)})
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), expected)


def test_the_command_line_and_python_grow_one_forest(bagwood):
    X, y = customers()
    X.assign(target=y).to_parquet("old.parquet")
    bagwood("train old.parquet --method forest --trees 5 --cluster threads --no-report --out run")
    forest = RandomForestClassifier(5, random_state=0, oob_score=True, voting="majority").fit(X, y)
    assert trees_of(forest) == contents("run")
    assert load("run").get_params() == forest.get_params()


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("new.csv --out new.csv", "would change the input"),
        ("new.csv --out run.zarr/out.csv", "would change the input"),
        ("narrow.csv --out out.csv", "'plan'"),
        ("late.csv --out out.csv", "'old'"),
        ("new.csv --out out.csv --id nothing", "'nothing'"),
        ("clash.csv --out out.csv --id margin", "'margin'"),
        ("new.csv --out out.csv --trees 10", "has 9 trees"),
    ],
)
def test_a_refusal_changes_no_file(bagwood, table, tmp_path, line, words):
    table.drop(columns="plan").to_csv("narrow.csv", index=False)
    table.assign(margin=1).to_csv("clash.csv", index=False)
    table.assign(age=[*table.age[1:], "old"]).to_csv("late.csv", index=False)
    (tmp_path / "out.csv").write_text("An earlier answer.")
    before = files_of(tmp_path)
    assert words in bagwood(f"predict run.zarr {line}", code=1)
    assert files_of(tmp_path) == before


@pytest.mark.parametrize(("data", "out"), [("cube.zarr", "map.nc"), ("cube.nc", "map.zarr")])
@pytest.mark.parametrize("labels", [(0, 7, 300), ("bare soil", "crop", "water")])
def test_a_cube_gives_a_map(bagwood, data, out, labels):
    forest = RandomForestClassifier(5, store="run.zarr").fit(*pixels(labels))
    cube = scene("int16", 7).assign_attrs(nodata=-9999)
    cube[:, :2] = cube[:, 4, 4] = -9999
    cube.encoding["grid_mapping"] = "spatial_ref"
    save_cube(cube.to_dataset(name="reflectance").assign_attrs(title="June").chunk(x=5), data)
    assert "7 x 8 pixels" in bagwood(f"predict run.zarr {data} --out {out}")

    written, shares = open_map(out), forest.predict_proba(cube)
    xr.testing.assert_allclose(written.shares, shares.transpose("class", "y", "x"))
    assert written.prediction.encoding["dtype"].kind == "i"
    assert written.prediction.encoding["grid_mapping"] == "spatial_ref"
    assert written.spatial_ref.crs_wkt == written.prediction.crs == "EPSG:32633"
    assert written.title == "June"
    assert written.prediction.isnull().sum() == written.margin.isnull().sum() == 17
    meanings = written.prediction.flag_meanings.split()
    for code, meaning, label in zip(written.prediction.flag_values, meanings, labels, strict=True):
        assert meaning == str(label).replace(" ", "_")
        assert code == label or isinstance(label, str)
        assert np.array_equal(written.prediction == code, forest.predict(cube) == label)


def test_a_map_is_whole_or_absent_and_replaces_no_folder(bagwood, tmp_path):
    RandomForestClassifier(2, store="run.zarr").fit(*pixels())
    save_cube(scene().to_dataset("band").chunk(y=3), "cube.zarr")
    (tmp_path / "cube.zarr/nir/c/1/0").write_bytes(b"damaged")
    before = files_of(tmp_path)
    for out, words in {
        "map.zarr": "cannot be read",
        "map.nc": "cannot be read",
        "cube.zarr": "already exists",
        "run.zarr/map.zarr": "would change the input",
        "map.csv": "gives a map",
    }.items():
        assert words in bagwood(f"predict run.zarr cube.zarr --out {out}", code=1)
        assert files_of(tmp_path) == before


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "target", "measure", "least"),
    [
        ("house_votes", "Class", "oob_accuracy", 0.95),
        ("penguins", "Sex", "oob_accuracy", 0.88),
        ("house_prices", "SalePrice", "oob_r2", 0.86),
    ],
)
def test_public_tables_straight_from_their_files(
    bagwood, data_folder, tmp_path, name, target, measure, least
):
    (tmp_path / "data.csv").symlink_to(data_folder / "tables" / f"{name}.csv")
    line = f"train data.csv --target {target} --method forest --trees 500 --out run.zarr"
    facts = json.loads(bagwood(f"{line} --cluster threads --no-report --json"))
    assert facts[measure] >= least
    bagwood("predict run.zarr data.csv --out out.csv")
    rows = pd.read_csv("data.csv", keep_default_na=False)  # "None" is a level here.
    expected = load("run.zarr").predict(rows).tolist()
    assert pd.read_csv("out.csv").prediction.tolist() == pytest.approx(expected)


def test_a_column_of_unseen_levels_is_named_once(bagwood, table):
    table.assign(plan="G").to_csv("coded.csv", index=False)
    assert bagwood("predict run.zarr coded.csv --out out.csv").count("'plan' is unseen") == 1
    assert "unseen" not in bagwood("predict run.zarr new.csv --out other.csv")


def test_the_marks_of_training_apply_to_tables_and_maps(bagwood):
    X, y = pixels()
    X.assign(label=y).to_csv("train.csv", index=False)
    bagwood("train train.csv --missing -999 --trees 5 --cluster threads --no-report --out run.zarr")
    cube = scene("int16")
    cube[0, 0], cube[:, 1, 1] = -999, -999
    save_cube(cube.to_dataset("band"), "cube.zarr")
    pixel_rows(cube).to_csv("rows.csv", index=False)
    bagwood("predict run.zarr cube.zarr --out map.zarr")
    bagwood("predict run.zarr rows.csv --out out.csv")
    gaps = cube.where(cube != -999)
    expected = load("run.zarr").predict(pixel_rows(gaps))
    assert pd.read_csv("out.csv")["prediction"].tolist() == expected.tolist()
    answered = open_map("map.zarr").prediction.values.ravel()
    assert np.flatnonzero(answered != expected).tolist() == [9] and np.isnan(answered[9])
