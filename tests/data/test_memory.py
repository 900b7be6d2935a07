import json

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import Client, LocalCluster, wait
from numpy.testing import assert_array_equal

from bagwood.data.load import load_dataset
from bagwood.data.memory import dataset_from, matrix_for
from bagwood.data.schema import Schema
from bagwood.errors import BagwoodError
from tests.data.tables import assert_is_survey, gathered, survey


def classify(X, y=None, **options):
    y = np.arange(len(X)) % 2 if y is None else y
    return dataset_from(X, y, task="classification", **options)


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.float32, np.float64, bool])
def test_numeric_arrays_are_not_copied(dtype):
    X = np.asfortranarray(np.ones((4, 3), dtype))
    dataset = classify(X)
    for matrix in (dataset.train.X, matrix_for(dataset.schema, X)):
        assert np.shares_memory(matrix, X) and matrix.itemsize == X.itemsize


def test_a_frame_and_its_file_agree(saved):
    features, crop = survey().drop(columns="crop"), survey()["crop"]
    assert_is_survey(dataset := classify(features, crop))
    from_file = load_dataset(saved(survey().to_csv(index=False)), target="crop")
    assert_array_equal(matrix_for(from_file.schema, survey().iloc[:, ::-1]), dataset.train.X)
    assert_array_equal(classify(features.to_numpy(), crop).train.X, dataset.train.X)
    assert_array_equal(matrix_for(dataset.schema, features.to_numpy()), dataset.train.X)


def test_pandas_dtypes():
    frame = pd.DataFrame(
        {
            "id": [0, 1, 2],
            "count": pd.array([1, None, 3], "Int64"),
            "flag": [True, False, True],
            "maybe": pd.array([None, False, True], "boolean"),
            "grade": pd.Categorical([20, 10, None], [30, 20, 10]),
            "band": pd.cut([1, 9, 1], [0, 5, 10]),
            "at": pd.to_datetime(["1970-01-02 01:00", None, "1970-01-03 01:00"]).tz_localize("CET"),
            "wait": pd.to_timedelta([1, 2, None], "min"),
            "month": pd.period_range("1970-01", periods=3, freq="M"),
            "mixed": ["a", 1, "b"],
            "nothing": None,
        }
    )
    nan = np.nan
    expected = [
        [0, 1, 1, nan, 1, 0, 1, 60, 0, 1, nan],
        [1, nan, 0, 0, 0, 1, nan, 120, 31, 0, nan],
        [2, 3, 1, 1, nan, 0, 2, nan, 59, 2, nan],
    ]
    dataset = classify(frame)
    assert_array_equal(dataset.train.X, expected)
    for row in range(3):
        assert_array_equal(matrix_for(dataset.schema, frame[row : row + 1])[0], expected[row])


@pytest.mark.parametrize(
    "y",
    [
        np.array([3, -1, 3], np.int8),
        np.array([2**63 + 1, 2**63, 1], np.uint64),
        np.array([0.1, 2, 0.1], np.float32),
        np.array([True, False, True]),
        np.array(["b ", "NA", "B"]),
        np.array([b"b", b"a", b"b"]),
        np.array([np.int64(2), 1, 2], object),
        np.array(["2024-01-02", "2024-01-01", "2024-01-02"], "datetime64[ns]"),
        pd.Series(["b", "a", "b"], dtype="category"),
        pd.Series([2, 1, 2], dtype="Int32"),
    ],
    ids=lambda y: str(y.dtype),
)
def test_labels_come_back_as_given(y):
    dataset = classify(np.eye(3), y)
    schema = Schema.from_json(json.loads(json.dumps(dataset.schema.to_json())))
    assert_array_equal(schema.labels[dataset.train.y], np.asarray(y), strict=True)
    assert_array_equal(schema.labels, np.unique(np.asarray(y)))


def test_columns_are_matched_by_name():
    schema = classify(pd.DataFrame({"red": [1, 2], "nir": [3, 4]})).schema
    new = pd.DataFrame({"notes": [{"any": "thing"}], "NIR": [7], "red": [5]})
    assert matrix_for(schema, new).tolist() == [[5, 7]]
    with pytest.raises(BagwoodError, match=r"lacks 1 column.*'nir'"):
        matrix_for(schema, new[["notes", "red"]])
    with pytest.raises(BagwoodError, match="X has 3 features"):
        matrix_for(schema, np.eye(3))
    twins = classify(pd.DataFrame({"a": [1, 2], "A": [3, 4]})).schema
    with pytest.raises(BagwoodError, match="'A'"):
        matrix_for(twins, pd.DataFrame({"a": [1]}))


@pytest.mark.parametrize("cells", [[10, 1, 5], [10.0, 1.0, np.nan], ["10", " 1.0", "new"]])
def test_a_level_is_the_same_in_any_type_and_an_unseen_one_is_missing(cells):
    schema = classify(pd.DataFrame({"c": pd.Categorical([1, 10, 2])})).schema
    assert_array_equal(matrix_for(schema, pd.DataFrame({"c": cells}))[:, 0], [1, 0, np.nan])
    assert_array_equal(matrix_for(schema, np.array(cells)[:, None])[:, 0], [1, 0, np.nan])


@pytest.mark.parametrize(
    ("X", "y", "options", "message"),
    [
        ([1, 2], [0, 1], {}, "Expected 2D"),
        (np.empty((0, 2)), [], {}, "0 sample"),
        (np.empty((2, 0)), [0, 1], {}, "0 feature"),
        ([[1j], [2]], [0, 1], {}, "Complex"),
        ([[1], [2]], [0], {}, "2 rows"),
        ([[1], [2]], ["a", None], {}, "missing value, first in row 1"),
        ([[1], [2]], np.array(["a", 1], object), {}, "mixed types"),
        ([[1], [2]], [0, 1], {"sample_weight": [1, -1]}, "negative"),
        ([[1], [2]], [0, 1], {"sample_weight": [0, 0]}, "zero"),
        ([[1], [2]], [0, 1], {"groups": [1, np.nan]}, "groups contains NaN"),
        (pd.DataFrame({"x": [1, 2, "?!"]}), [0, 1, 0], {}, r"Row 2, column 'x'.*astype"),
    ],
)
def test_bad_input(X, y, options, message):
    with pytest.raises(BagwoodError, match=message):
        classify(X, y, **options)


def test_groups_are_numbered_without_gaps():
    assert classify(np.eye(4), groups=["q", "z", "q", "a"]).train.groups.tolist() == [0, 1, 0, 2]


def test_dask_arrays_with_unknown_and_split_chunks():
    X = np.arange(120, dtype=np.int16).reshape(30, 4)
    lazy = da.from_array(X, (7, 3))
    assert_array_equal(gathered(classify(lazy).train.X), X, strict=True)
    late = lazy[lazy[:, 0] > 50]
    dataset = classify(late, late[:, 0] % 3)
    assert_array_equal(gathered(dataset.train.X), X[13:])
    assert_array_equal(dataset.train.y, X[13:, 0] % 3)
    assert np.isnan(late.shape[0])


def test_a_level_is_the_same_in_every_partition():
    frame = survey().sort_values("soil", ignore_index=True)
    lazy = dd.from_pandas(frame, npartitions=5)
    dataset = classify(lazy.drop(columns="crop"), lazy["crop"])
    assert_is_survey(dataset, frame)
    assert dataset.schema.columns == classify(frame.iloc[:, :4]).schema.columns


def test_collections_that_are_persisted_on_a_cluster():
    X = np.arange(60.0).reshape(20, 3)
    options = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster):
        array = da.from_array(X, (7, 3)).persist()
        frame = dd.from_pandas(pd.DataFrame(X).add_prefix("f"), npartitions=2).persist()
        wait([array, frame])
        for lazy, expected in [(array, X), (array + 1, X + 1), (frame, X), (frame * 2, X * 2)]:
            matrix = classify(lazy, np.arange(20) % 2).train.X
            assert_array_equal(gathered(matrix), expected)


@pytest.fixture
def scene():
    values = np.arange(40, dtype=np.int16).reshape(2, 4, 5)
    coords = {"band": ["red", "nir"], "y": [4, 3, 2, 1], "x": range(5)}
    cube = xr.DataArray(values, coords, attrs={"nodata": 7})
    cover = (cube[0].drop_vars("band") % 3).assign_attrs(nodata=0).rename("cover")
    return cube, cover


@pytest.mark.parametrize("form", ["array", "chunked", "variables", "with its labels"])
def test_a_cube_gives_its_labelled_pixels(scene, form):
    cube, cover = scene
    variables = xr.Dataset({band: cube.sel(band=band, drop=True) for band in ("red", "nir")})
    X = {
        "array": cube,
        "chunked": cube.chunk(band=1, x=2, y=3),
        "variables": variables,
        "with its labels": variables.assign(cover=cover).chunk(y=1),
    }[form]
    dataset = classify(X, cover.T.sortby("y"))
    pixels = np.array([[i if i != 7 else np.nan, i + 20] for i in range(20) if i % 3])
    assert (dataset.schema.names, dataset.schema.classes) == (["red", "nir"], (1, 2))
    assert_array_equal(gathered(dataset.train.X), pixels)
    assert dataset.train.y.tolist() == [i % 3 - 1 for i in range(20) if i % 3]


def test_labels_on_another_grid_are_refused(scene):
    cube, cover = scene
    with pytest.raises(BagwoodError, match="not on the grid"):
        classify(cube, cover.assign_coords(x=cover["x"] + 0.5))


def test_samples_by_features():
    X = xr.DataArray(np.arange(6).reshape(2, 3), {"feature": ["a", "b"]}, ("feature", "plot"))
    dataset = classify(X, [0, 1, 0])
    assert dataset.schema.names == ["a", "b"] and (dataset.train.X == X.values.T).all()
    assert (matrix_for(dataset.schema, X[::-1]) == X.values.T).all()


def test_a_band_is_not_dropped_for_sharing_the_labels_name(scene):
    bands = scene[0].to_dataset("band")
    with pytest.raises(BagwoodError, match="y is named 'nir'"):
        classify(bands, bands["nir"] > 30)
    assert classify(bands, (bands["nir"] > 30).rename("lush")).schema.names == ["red", "nir"]
