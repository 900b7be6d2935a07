"""Lazy prediction from Dask collections and xarray cubes."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr

from bagwood import BagwoodError, RandomForestClassifier, RandomForestRegressor, load
from bagwood.data.load import load_dataset
from bagwood.data.memory import dataset_from
from tests.data.tables import gathered
from tests.estimators.tables import BANDS, arrays, customers, pixel_rows, pixels, scene
from tests.support import train


def fitted(X, y, kind=RandomForestClassifier):
    return kind(7, random_state=0).fit(X, y)


@pytest.fixture(scope="module")
def forest():
    return fitted(*pixels())


def no_work():
    def refuse(*_, **__):
        raise AssertionError("Something was computed.")

    return dask.config.set(scheduler=refuse)


def test_an_array_gives_a_lazy_array():
    X, y = arrays()
    forest, chunked = fitted(X, np.array(["a", "bb", "c"])[y]), da.from_array(X, ((150, 0, 50), 4))
    for method in (forest.predict, forest.predict_proba, forest.predict_margin):
        with no_work():
            lazy = method(chunked)
        assert (lazy.shape, lazy.dtype) == (method(X).shape, method(X).dtype)
        assert np.array_equal(lazy.compute(), method(X))
    filtered = chunked[chunked[:, 0] > 0]
    assert np.array_equal(forest.predict(filtered).compute(), forest.predict(X[X[:, 0] > 0]))
    with no_work(), pytest.raises(BagwoodError, match="5 features"):
        forest.predict(chunked[:, :5])


def test_a_frame_gives_a_lazy_series_with_its_index():
    X, y = customers()
    X.index += 100
    forest = fitted(X, y)
    frame = dd.from_pandas(X[X.columns[::-1]].assign(note="x"), npartitions=3)
    with no_work():
        labels, shares = forest.predict(frame), forest.predict_proba(frame)
        with pytest.raises(BagwoodError, match="'plan'"):
            forest.predict(frame.drop(columns="plan"))
    assert frame.assign(guess=labels).compute().guess.tolist() == forest.predict(X).tolist()
    expected = pd.DataFrame(forest.predict_proba(X), X.index, forest.classes_)
    pd.testing.assert_frame_equal(shares.compute(), expected)
    assert len(forest.predict(frame[frame.age < 0]).compute()) == 0


FORMS = {
    "as it is": lambda cube: cube,
    "bands last": lambda cube: cube.transpose("y", "x", "band").chunk(x=3),
    "bands between, in chunks": lambda cube: cube.transpose("y", "band", "x").chunk(band=1, y=4),
    "bands in another order": lambda cube: cube.sel(band=["swir", "red", "nir"]),
    "another band": lambda cube: xr.concat([cube[:1].assign_coords(band=["qa"]), cube], "band"),
    "another name": lambda cube: cube.rename(band="layer"),
    "no names": lambda cube: cube.drop_vars("band").rename(band="layer"),
    "variables": lambda cube: cube.to_dataset("band")[BANDS[::-1]].assign(qa=cube.x).chunk(y=2),
    "a variable of bands and one more": lambda cube: xr.Dataset(
        {"red": cube.sel(band="red", drop=True), "rest": cube[1:]}, attrs=cube.attrs
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_map_keeps_its_grid(forest, form):
    cube = scene()
    with no_work():
        labels, shares = forest.predict(FORMS[form](cube)), forest.predict_proba(FORMS[form](cube))
    assert labels.chunks is not None
    grid = cube.isel(band=0, drop=True).rename("prediction")
    expected = grid.copy(data=forest.predict(pixel_rows(cube)).reshape(6, 8))
    xr.testing.assert_identical(labels.compute(), expected)
    assert shares.dims == ("y", "x", "class")
    assert np.array_equal(shares.idxmax("class"), expected)


@pytest.mark.parametrize("labels", [(0, 1, 2), ("crop", "urban", "water"), (-1, 1, 2**60 + 1)])
@pytest.mark.parametrize(
    ("dtype", "attribute", "gap"),
    [("float32", "comment", np.nan), ("int16", "nodata", -9999), ("uint16", "_FillValue", 0)],
)
def test_no_data_in_is_no_data_out(labels, dtype, attribute, gap):
    forest, cube = fitted(*pixels(labels)), scene(dtype).assign_attrs({attribute: gap})
    cube[:, 5, 7] = cube[:, :3, :4] = cube[0, 4, 4] = gap
    cube = cube.chunk(y=3, x=4)
    clean = cube.where(cube != gap)
    masked = clean.isnull().all("band").values
    assert masked.sum() == 13
    answer = forest.predict(cube)
    assert np.array_equal(answer.isnull(), masked)
    expected = forest.predict(pixel_rows(clean)).reshape(masked.shape)
    assert answer.values[~masked].tolist() == expected[~masked].tolist()
    assert np.array_equal(forest.predict_proba(cube).isnull().any("class"), masked)
    assert not {"nodata", "_FillValue"} & set(answer.attrs)


def test_whole_labels_are_whole_in_a_saved_map(forest, tmp_path):
    cube = scene("int16")
    assert forest.predict(cube).dtype == forest.classes_.dtype
    answer = forest.predict(cube.where(cube.x > 0))
    answer.to_zarr(tmp_path / "map.zarr", consolidated=False)
    saved = xr.open_zarr(tmp_path / "map.zarr", consolidated=False).prediction
    assert saved.encoding["dtype"] == np.int8
    xr.testing.assert_equal(saved, answer)


def test_no_data_is_found_in_a_cube_that_was_unpacked(forest):
    cube = scene("int16").assign_attrs(nodata=-9999, scale_factor=np.float32(0.1))
    cube[:, 0, 0] = -9999
    assert forest.predict(xr.decode_cf(cube.to_dataset(name="a")).a).isnull().sum() == 1


def test_a_regression_map_over_time_with_a_fixed_layer():
    X, _ = pixels()
    forest = fitted(X, X.red - X.swir, RandomForestRegressor)
    cube = xr.concat([scene(), scene() / 2], pd.Index([2020, 2021], name="year"))
    layers = cube.to_dataset("band").assign(swir=scene().sel(band="swir", drop=True))
    rows = pixel_rows(layers.to_dataarray("band").transpose("band", "year", "y", "x"))
    for method in (forest.predict, forest.predict_spread):
        assert method(layers).dims == ("year", "y", "x")
        assert np.array_equal(method(layers).values.ravel(), method(rows))


def test_a_layer_of_text():
    cube = scene().to_dataset("band")
    cube["soil"] = xr.where(cube.red > 500, "clay", "sand")
    labels = (cube.soil == "clay").astype(int).rename("cover")
    assert np.array_equal(fitted(cube[["soil"]], labels).predict(cube), labels)
    assert fitted(cube, labels).predict(cube).shape == (6, 8)


def test_stacked_pixels_unstack(forest):
    cube = scene().where(scene().x > 0)
    answer = forest.predict(cube.stack(pixel=("y", "x"))).unstack()
    assert np.array_equal(answer, forest.predict(cube), equal_nan=True)


def test_a_missing_band_is_named_before_any_work(forest):
    cube = scene().chunk().drop_sel(band="nir")
    for form in (cube, cube.to_dataset("band")):
        with no_work(), pytest.raises(BagwoodError, match="trained on: 'nir'"):
            forest.predict(form)
    with pytest.raises(BagwoodError, match="unclear"):
        forest.predict(xr.DataArray(np.ones((3, 3, 5))))


def test_one_pixel_one_band_and_a_plain_table(forest):
    cube, (X, y) = scene(), pixels()
    for form in (cube, cube.to_dataset("band")):
        assert forest.predict(form.isel(x=1, y=2)).item() == forest.predict(cube)[2, 1]
    of_red = fitted(X[["red"]], y)
    assert np.array_equal(of_red.predict(cube[0].rename("red")), of_red.predict(cube))
    answer = forest.predict(xr.DataArray(X / 1, dims=("sample", "feature")))
    assert (answer.chunks, answer.dtype) == (None, y.dtype)
    assert np.array_equal(answer, forest.predict(X))
    with pytest.raises(BagwoodError, match="trained on: 'nir', 'swir'"):
        forest.predict(cube.to_dataset("band")[["red"]])


@pytest.mark.parametrize("attribute", ["_FillValue", "nodata"])
@pytest.mark.parametrize("offset", [0, -20.0])
def test_a_packed_cube_means_the_same_however_it_was_opened(attribute, offset, tmp_path):
    raw = scene("int16").assign_attrs({attribute: -9999}, scale_factor=0.01, add_offset=offset)
    raw[:, 0, 0] = raw[1, 2, 2] = -9999
    plain = (raw.where(raw != -9999) * 0.01 + offset).drop_attrs()
    cover = raw.argmax("band").drop_attrs().rename("cover")
    xr.Dataset({"a": raw, "cover": cover}).to_netcdf(tmp_path / "scene.nc")
    rows = load_dataset(tmp_path / "scene.nc", target="cover").train.X
    forest = fitted(plain, cover)
    for form in (raw, raw.chunk(y=2), xr.load_dataset(tmp_path / "scene.nc").a):
        np.testing.assert_array_equal(
            gathered(dataset_from(form, cover, task="regression").train.X), rows
        )
        np.testing.assert_array_equal(forest.predict_proba(form), forest.predict_proba(plain))
    with no_work():
        assert "scale_factor" not in forest.predict(raw.chunk()).attrs


@pytest.mark.parametrize("marks", [{"nodatavals": (-9999.0,) * 3}, {"nodata": "-9999"}])
def test_no_data_as_other_raster_readers_mark_it(forest, marks):
    cube = scene("int16").assign_attrs(marks)
    cube[:, 0, 0] = -9999
    assert np.argwhere(forest.predict(cube).isnull().values).tolist() == [[0, 0]]


def test_a_raster_of_targets_is_unpacked_and_loses_its_one_band():
    cube = scene()
    heights = cube[:1].assign_coords(band=[1]).astype("int16").assign_attrs(scale_factor=0.5)
    targets = dataset_from(cube, heights, task="regression").train.y
    assert np.array_equal(targets, cube[0].values.ravel() / 2)


@pytest.mark.parametrize("kind", [RandomForestClassifier, RandomForestRegressor])
def test_a_cube_is_scored_on_its_labelled_pixels(kind):
    cube = scene()
    cover = cube.argmax("band").where(cube.x > 10)
    forest, known = fitted(*pixels((0, 1, 2), 20), kind), cover.notnull().values.ravel()
    cube[:, 5, 7], known[-1] = np.nan, False
    expected = forest.score(pixel_rows(cube)[known], cover.values.ravel()[known])
    assert forest.score(cube, cover.T.sortby("y")) == pytest.approx(expected) and expected < 1


def test_a_frame_with_nullable_columns_as_xarray():
    X, y = customers()
    X = X.convert_dtypes().assign(age=lambda X: X.age.where(X.index > 3))
    assert np.array_equal(fitted(X.to_xarray(), y).predict(X.to_xarray()), fitted(X, y).predict(X))


def test_a_stores_variables_are_not_matched_by_position(tmp_path):
    cube = scene()
    survey = cube.to_dataset("band").assign(cover=cube.argmax("band"))
    survey.to_zarr(tmp_path / "scene.zarr", consolidated=False)
    train(load_dataset(tmp_path / "scene.zarr", target="cover"), 3, out=tmp_path / "run.zarr")
    forest = load(tmp_path / "run.zarr")
    assert forest.score(cube, survey.cover) > 0.8
    with pytest.raises(BagwoodError, match="bands have no names"):
        forest.predict(cube.drop_vars("band"))
