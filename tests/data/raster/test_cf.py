"""A band means the same from its file, and from xarray however that opened it."""

import numpy as np
import pytest
import xarray as xr
import zarr

from bagwood import RandomForestClassifier
from bagwood.data.io.opening import open_cube
from bagwood.data.load import load_dataset
from bagwood.data.memory import dataset_from
from bagwood.data.stream import stream_table
from tests.data.tables import gathered, streamed
from tests.support import bagwood, train

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata", "ignore:Left out")

nan, i1, i2, f4 = np.nan, np.int8, np.int16, np.float32
BANDS = {
    "unsigned": (i1([1, -56, -2, -1]), {"_Unsigned": "true"}, [1, 200, 254, 255]),
    "unsigned, packed, with gaps": (
        i2([2, -32767, -2, -1]),
        {
            "_Unsigned": "true",
            "_FillValue": i2(-1),
            "scale_factor": 0.5,
            "valid_range": i2([0, -3]),
        },
        [1, 16384.5, nan, nan],
    ),
    "days": (i2([1, 20, 300, -9]), {"units": "days", "_FillValue": i2(-9)}, [1, 20, 300, nan]),
    "durations": (
        i2([1, 2, 3, -9]),
        {"units": "hours", "dtype": "timedelta64[s]", "_FillValue": i2(-9)},
        [3600, 7200, 10800, nan],
    ),
    "dates": (
        i2([1, 2, 3, -9]),
        {"units": "days since 1970-01-11", "_FillValue": i2(-9)},
        [11, 12, 13, nan],
    ),
    "dates of a model": (
        i2([0, 45, 360, 720]),
        {"units": "days since 1970-01-01", "calendar": "360_day"},
        [0, 45, 365, 730],
    ),
    "range": (f4([0.1, 0.7, 0.8, 0]), {"valid_range": f4([0.1, 0.7])}, f4([0.1, 0.7, nan, nan])),
    "least": (i2([1, 2, 0, -1]), {"valid_min": i2(1)}, [1, 2, nan, nan]),
    "packed range": (
        i2([10, 30, 31, 9]),
        {"valid_range": i2([10, 30]), "scale_factor": 0.1, "add_offset": 100.0},
        [101, 103, nan, nan],
    ),
    "packed range as floats": (
        i2([7500, 9000, 0, 7499]),
        {"valid_range": np.array([7500.0, 32000]), "scale_factor": 0.02},
        [150, 180, nan, nan],
    ),
    "unpacked range": (
        i2([10, 30, 31, 9]),
        {"valid_range": f4([101, 103]), "scale_factor": 0.1, "add_offset": 100.0},
        [101, 103, nan, nan],
    ),
}
NETCDF_BANDS = {
    "unwritten floats": (f4([1, 2, 3, 9.969209968386869e36]), {}, [1, 2, 3, nan]),
    "unwritten and packed": (i2([2, 4, 6, -32767]), {"scale_factor": 0.5}, [1, 2, 3, nan]),
    "a byte has no default": (i1([1, 2, 3, -127]), {}, [1, 2, 3, -127]),
    "its own fill": (i2([1, 2, 0, -32767]), {"_FillValue": i2(0)}, [1, 2, nan, -32767]),
}


def save(cube, folder, kind):
    if kind != "zarr":
        plain = {
            k: {"_FillValue": None} for k in cube.data_vars if "_FillValue" not in cube[k].attrs
        }
        cube.to_netcdf(folder / "cube.nc", engine=kind, encoding=plain)
        return folder / "cube.nc"
    cube.to_zarr(folder / "cube.zarr")
    return folder / "cube.zarr"


def grid(values, attrs=None):
    return ("y", "x"), np.reshape(values, (2, 2)), attrs


@pytest.mark.parametrize(
    ("kind", "band"),
    [(kind, band) for kind in ("h5netcdf", "zarr") for band in BANDS]
    + [(kind, band) for kind in ("h5netcdf", "scipy") for band in NETCDF_BANDS]
    + [("scipy", "unsigned, packed, with gaps")],
)
def test_a_band_is_decoded_alike_everywhere(tmp_path, kind, band):
    stored, attrs, expected = {**BANDS, **NETCDF_BANDS}[band]
    cube = xr.Dataset(
        {"a": grid(stored, attrs), "b": grid(i1([5] * 4)), "cover": grid(i1([0, 1, 2, 3]))}
    )
    path = save(cube, tmp_path, kind)
    for options in ({}, {"gather_bytes": 0, "chunk_bytes": 8}):
        dataset = load_dataset(path, target="cover", task="classification", **options)
        np.testing.assert_allclose(gathered(dataset.train.X)[:, 0], expected, rtol=1e-12)
    np.testing.assert_allclose(streamed(path, dataset.schema)[:, 0], expected, rtol=1e-12)
    raw = xr.open_dataset(path, decode_cf=False)
    opened = [open_cube(str(path)), xr.open_dataset(path), raw, raw.chunk(y=1)]
    for scene in opened:
        rows = dataset_from(scene[["a", "b"]], scene.cover, task="classification").train
        np.testing.assert_allclose(gathered(rows.X)[:, 0], expected, rtol=1e-12)
    forest = RandomForestClassifier(1, bootstrap=False, random_state=0).fit(raw[["a"]], raw.cover)
    for scene in opened:
        answers = forest.predict(scene)
        assert not {"_Unsigned", "valid_range", "calendar"} & set(answers.attrs)
        np.testing.assert_array_equal(
            answers.values.ravel(), np.where(np.isnan(expected), nan, range(4))
        )


def test_a_range_does_not_outlive_arithmetic(tmp_path):
    kelvins = grid(f4([280, 290, 300, 310]), {"valid_range": f4([150, 350])})
    scene = xr.load_dataset(save(xr.Dataset({"a": kelvins}), tmp_path, "h5netcdf"))
    rows = dataset_from(scene - 273, scene.a.rename("y"), task="regression").train
    assert rows.X.ravel().tolist() == [7, 17, 27, 37]


def test_labels_are_decoded_and_stay_whole(tmp_path):
    cover = grid(
        i1([1, -56, -1, -6]), {"_Unsigned": "true", "_FillValue": i1(-1), "valid_max": i1(-56)}
    )
    path = save(xr.Dataset({"a": grid(f4([1, 2, 3, 4])), "cover": cover}), tmp_path, "scipy")
    raw = xr.open_dataset(path, mask_and_scale=False)
    for dataset in (
        load_dataset(path, target="cover"),
        dataset_from(raw, raw.cover, task="classification"),
    ):
        assert dataset.schema.classes == (1, 200) and dataset.schema.labels.dtype.kind in "iu"


def test_long_identifiers_keep_their_digits(tmp_path):
    ids = 2**60 + np.arange(4)
    table = xr.Dataset(
        {"id": ("row", ids), "a": ("row", f4([1, 3, 2, 5])), "y": ("row", [0, 1] * 2)}
    )
    schema = load_dataset(path := save(table, tmp_path, "h5netcdf"), drop=["id"]).schema
    ((_, carried),) = stream_table(path, schema, carry=["id"])
    assert carried["id"].to_pylist() == ids.tolist()


@pytest.mark.parametrize(
    ("time", "out"),
    [
        ({"units": "days since 1850-01-01", "calendar": "noleap"}, "map.nc"),
        ({"units": "months since 1960-01"}, "map.zarr"),
    ],
)
def test_any_calendar_passes_into_the_map(tmp_path, time, out):
    values = (("time", "x"), f4([[1, 2], [8, 9]]))
    cube = xr.Dataset({"a": values, "cover": (values[0], i1(values[1] > 5))})
    path = save(cube.assign_coords(time=("time", [59, 400], time)), tmp_path, "h5netcdf")
    train(load_dataset(path, target="cover"), 2, out=tmp_path / "run.zarr")
    done = bagwood("predict", tmp_path / "run.zarr", path, "--out", tmp_path / out)
    assert done.returncode == 0, done.stderr
    options = {"consolidated": False} if out.endswith("zarr") else {}
    saved = xr.open_dataset(tmp_path / out, decode_times=False, **options).time
    assert saved.values.tolist() == [59, 400] and saved.attrs == time


def format_2(path, fill=0, dtype=i2, **attrs):
    group = zarr.open_group(path, mode="w-", zarr_format=2)
    for name, values in {"a": [0, 5, 6, 7], "cover": [1, 0, 0, 7]}.items():
        attributes = {"_ARRAY_DIMENSIONS": ["y", "x"], **attrs}
        data = dtype(values).reshape(2, 2)
        group.create_array(name, data=data, fill_value=fill, attributes=attributes)
    zarr.consolidate_metadata(path)
    return path


@pytest.mark.parametrize(
    ("options", "classes"),
    [
        ({}, (0, 1, 7)),
        ({"dtype": f4}, (0, 1, 7)),
        ({"fill": 7}, (0, 1)),
        ({"_FillValue": 7}, (0, 1)),
    ],
)
def test_the_default_fill_of_zarr_2_is_a_value(tmp_path, options, classes):
    path = format_2(tmp_path / "cube.zarr", **options)
    dataset = load_dataset(path, target="cover", task="classification")
    assert dataset.schema.classes == classes and dataset.train.X[0, 0] == 0
    assert ("Zeros are values" in str(dataset.notes)) == (7 in classes)
    assert open_cube(str(path)).a[0, 0] == 0
    if "_FillValue" not in options:
        raw = xr.open_zarr(path, mask_and_scale=False)
        assert dataset_from(raw, raw.cover, task="classification").schema.classes == classes


def test_zeros_that_xarray_masked_come_back(tmp_path):
    scene = xr.open_zarr(format_2(tmp_path / "cube.zarr"))
    with pytest.warns(UserWarning, match="zeros again"):
        forest = RandomForestClassifier(1, bootstrap=False).fit(scene, scene.cover)
        assert forest.predict(scene).values.ravel().tolist() == [1, 0, 0, 7]
    declared = xr.open_zarr(path := format_2(tmp_path / "declared.zarr", nodata=0))
    assert open_cube(str(path)).a[0, 0].isnull() and forest.predict(declared)[0, 0].isnull()
    with pytest.warns(UserWarning, match="cannot be told from real gaps"):
        forest.predict(xr.open_zarr(format_2(tmp_path / "floats.zarr", dtype=f4)))
