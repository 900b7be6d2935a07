"""Labelled pixels with no data in any band are left out, and counted."""

import numpy as np
import pytest
import xarray as xr

from bagwood import BagwoodError, RandomForestClassifier, load
from bagwood.data.load import load_dataset
from bagwood.data.memory import dataset_from
from tests.data.tables import gathered
from tests.estimators.tables import scene, trees_of
from tests.support import train


def survey(gap=np.nan, dtype="float32"):
    """Of 40 labelled pixels, six have no data and one lacks a band."""
    bands = scene(dtype).assign_attrs(nodata=gap)
    cover = bands.argmax("band").drop_attrs().where(bands.y < 500)
    bands[:, :3, :3] = bands[0, 4, 4] = gap
    return xr.Dataset({"bands": bands, "cover": cover})


@pytest.mark.parametrize("options", [{}, {"gather_bytes": 0, "chunk_bytes": 100}])
@pytest.mark.parametrize("layout", ["bands", "variables", "integers"])
def test_from_a_file(tmp_path, layout, options):
    cube = survey(-1, "int16") if layout == "integers" else survey()
    if layout == "variables":
        cube = cube.bands.to_dataset("band").assign(cover=cube.cover)
    cube["field"] = (cube.x + 0 * cube.y).astype("int8")
    cube.to_netcdf(path := tmp_path / "scene.nc")
    dataset = load_dataset(path, target="cover", group="field", test=path, **options)
    X = gathered(dataset.train.X)
    assert X.shape == (34, 3) and np.isnan(X).sum() == 1 and len(dataset.train.groups) == 34
    assert "Left out 6 labelled pixels with no data in any band." in dataset.notes
    assert "Left out 8 rows with no target." in dataset.notes
    assert (dataset.test.y >= 0).sum() == 34


@pytest.mark.parametrize("form", ["array", "chunks", "integers", "text", "chunks of text"])
def test_in_an_estimator(form):
    cube = survey(-1, "int16") if form == "integers" else survey()
    has_data, X = survey().bands.notnull().any("band"), cube.bands
    if "text" in form:
        X = X.to_dataset("band").assign(soil=xr.where(has_data, "clay", "").astype(object))
    X, weights = X.chunk(y=2) if "chunks" in form else X, 1 + cube.x + 0 * cube.y
    with pytest.warns(UserWarning, match="Left out 6 labelled pixels"):
        forest = RandomForestClassifier(3, random_state=0).fit(X, cube.cover, weights)
    without = RandomForestClassifier(3, random_state=0).fit(X, cube.cover.where(has_data), weights)
    assert trees_of(forest) == trees_of(without)


def test_chunks_with_no_label_are_not_computed():
    def checked(block):
        assert block.y[0] != 500, "The first row of pixels has no label."
        return block

    cube = survey()
    # Chunks of 16 MB stay apart.
    bands = cube.bands.pad(x=(0, 800_000), mode="edge").drop_vars("x").chunk(y=1)[:, :2]
    cover = cube.cover.pad(x=(0, 800_000)).drop_vars("x")[:2]
    with pytest.warns(UserWarning, match="Left out 3 labelled"):
        dataset = dataset_from(bands.map_blocks(checked, template=bands), cover, task="regression")
    assert gathered(dataset.train.X).shape == (5, 3)


def test_marks_that_the_user_named_are_no_data(tmp_path):
    (cube := survey(-1, "int8").drop_attrs()).to_netcdf(path := tmp_path / "scene.nc")
    dataset = load_dataset(path, target="cover", missing=["-1"])
    assert len(dataset.train.y) == 34
    train(dataset, 2, out=tmp_path / "run.zarr")
    assert load(tmp_path / "run.zarr").predict(cube.bands).isnull().sum() == 9


def test_labels_that_miss_the_scene_are_refused():
    cube = survey()
    with pytest.raises(BagwoodError, match="No labelled pixel has data"):
        RandomForestClassifier(3).fit(cube.bands * np.nan, cube.cover)
