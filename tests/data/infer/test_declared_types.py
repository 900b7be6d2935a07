"""Categorical and text types are taken as they are, and orders and masks are kept."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

from bagwood import CartClassifier, RandomForestRegressor
from bagwood.data.load import load_dataset
from bagwood.data.memory import dataset_from, matrix_for
from bagwood.errors import BagwoodError
from tests.data.tables import gathered, read_column, streamed

DIFFERENT = {
    "case": ["mW1", "MW1", "NA", None],
    "marks": ["NA", "?", "null", "x"],
    "padding": ["a", "a ", "a.", "A"],
    "long codes": [str(1234567890123456780 + i) for i in range(4)],
    "zeros": ["7", "07", "007", "8"],
    "versions": ["1.1", "1.10", "1.2", "1.20"],
}
SIZES = pd.CategoricalDtype(["XS", "S", "M", "L", "XL"], ordered=True)


def regress(X, y=None, **options):
    return dataset_from(X, np.arange(len(X)) if y is None else y, task="regression", **options)


@pytest.mark.parametrize("dtype", ["category", "string", "str", object])
@pytest.mark.parametrize("case", DIFFERENT)
def test_different_values_stay_different(tmp_path, case, dtype):
    X = pd.DataFrame({"x": pd.Series(DIFFERENT[case] * 5, dtype=dtype)})
    X.assign(target=0.5).to_parquet(path := tmp_path / "table.parquet")
    lazy = dd.from_pandas(X, npartitions=7)
    for dataset in (regress(X), regress(lazy), load_dataset(path)):
        (column,) = dataset.schema.columns
        codes = gathered(dataset.train.X)[:, 0]
        assert [None if np.isnan(c) else column.levels[int(c)] for c in codes[:4]] == DIFFERENT[
            case
        ]
        assert_array_equal(matrix_for(dataset.schema, X)[:, 0], codes)
        assert_array_equal(streamed(path, dataset.schema)[:, 0], codes)


@pytest.mark.parametrize("dtype", ["category", "str"])
@pytest.mark.parametrize("case", DIFFERENT)
def test_a_parquet_files_classes_and_groups_stay_different(tmp_path, case, dtype):
    labels = [label for label in DIFFERENT[case] if label] * 3
    column = pd.Series(labels, dtype=dtype)
    pd.DataFrame({"x": 0.5, "y": column, "g": column}).to_parquet(path := tmp_path / "t.parquet")
    dataset = load_dataset(path, test=path, target="y", group="g")
    assert dataset.schema.labels[dataset.train.y].tolist() == labels
    assert_array_equal(dataset.test.y, dataset.train.y)
    assert_array_equal(dataset.train.groups, pd.factorize(column)[0])


def test_a_categorical_of_numbers_stays_one_in_parquet(tmp_path):
    codes = pd.Categorical(np.arange(30) * 10)
    pd.DataFrame({"zone": codes, "y": codes}).to_parquet(path := tmp_path / "table.parquet")
    schema = load_dataset(path, target="y").schema
    assert schema.n_levels.tolist() == [30] and schema.classes == tuple(codes)


def test_a_lone_mark_in_a_text_type_is_a_gap():
    X = regress(pd.DataFrame({"x": [" a", " ?", " b"]})).train.X
    assert_array_equal(X[:, 0], [0, np.nan, 1])


def test_another_declared_level_is_not_a_spelling():
    schema = regress(pd.DataFrame({"x": pd.Categorical(["mW", "kW"])})).schema
    assert np.isnan(matrix_for(schema, pd.DataFrame({"x": pd.Categorical(["MW"])}))).all()


def test_a_text_files_codes_stay_different(saved):
    for case, options in [("long codes", {}), ("case", {"categorical": ["x"]})]:
        cells = [cell for cell in DIFFERENT[case] if cell not in ("NA", None)]
        assert set(read_column(saved, cells * 5, **options)[0].levels) == set(cells)
    nanoseconds = [1_700_000_000 * 10**9 + step for step in [1, *range(0, 10**9, 10**7)]]
    assert read_column(saved, nanoseconds)[0].kind == "number"


def sizes():
    X = pd.DataFrame({"size": pd.Series(["XL", "XS", "M", "S"] * 10, dtype=SIZES)})
    return X, np.where(X["size"] >= "M", "big", "small")


@pytest.mark.parametrize("source", ["frame", "partitions", "parquet", "chunks"])
def test_an_order_is_kept_with_the_levels_that_training_lacks(saved, tmp_path, source):
    X, y = sizes()
    X.assign(label=y).to_parquet(path := tmp_path / "table.parquet", row_group_size=30)
    if source in ("parquet", "chunks"):
        dataset = load_dataset(
            path, gather_bytes=1, chunk_bytes=50 if source == "chunks" else 10**7
        )
    else:
        dataset = regress(X if source == "frame" else dd.from_pandas(X, npartitions=20))
    assert not dataset.schema.n_levels.any()
    assert_array_equal(gathered(dataset.train.X)[:, 0], X["size"].cat.codes)
    new = streamed(saved("size,k\nL,k\nxs,k\nXXL,k\n"), dataset.schema)
    assert_array_equal(new[:, 0], [3, 0, np.nan])


def test_a_tree_splits_an_order_and_names_its_levels():
    tree = CartClassifier().fit(*sizes())
    new = pd.DataFrame({"size": SIZES.categories})
    assert tree.predict(new).tolist() == ["small", "small", "big", "big", "big"]
    assert "size <= S" in tree.to_text() and "size > S" in tree.to_text()


@pytest.mark.parametrize(("second", "levels"), [("bcd", tuple("abcd")), ("ba", None), ("ad", None)])
def test_the_orders_of_several_files_are_joined(tmp_path, second, levels):
    for name, order in {"1": "abc", "2": second}.items():
        x = pa.DictionaryArray.from_arrays([0, 1], list(order), ordered=True)
        pq.write_table(pa.table({"x": x, "label": ["p", "q"]}), tmp_path / f"{name}.parquet")
    if levels:
        assert load_dataset(tmp_path).schema.columns[0].levels == levels
    else:
        with pytest.raises(BagwoodError, match="do not agree on one order"):
            load_dataset(tmp_path)


MASK = np.array([False, True, False, False])


@pytest.mark.parametrize("dtype", [float, np.int16, str, object, "datetime64[D]"])
@pytest.mark.parametrize("form", ["array", "rows", "chunks"])
def test_a_masked_cell_is_missing(dtype, form):
    X = np.ma.array(np.array([1, -9999, 2, 3]).astype(dtype), mask=MASK)[:, None]
    X = {"array": X, "rows": list(X), "chunks": da.from_array(X, 2, asarray=False)}[form]
    dataset = regress(X)
    assert_array_equal(gathered(dataset.train.X)[:, 0], [1, np.nan, 2, 3])
    assert_array_equal(matrix_for(dataset.schema, X)[:, 0], [1, np.nan, 2, 3])


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("what", ["y", "sample_weight", "groups"])
@pytest.mark.parametrize("lazy", [False, True])
def test_a_masked_target_weight_or_group_is_missing(task, what, lazy):
    values = np.ma.array([1, 9999, 2, 3], mask=MASK)
    given = {"y": [0, 1, 0, 1], what: da.from_array(values, 2, asarray=False) if lazy else values}
    with pytest.raises(BagwoodError, match=f"{what} contains NaN or another missing value.*row 1"):
        dataset_from(np.eye(4), task=task, **given)
    assert dataset_from(np.eye(4), task=task, **{**given, what: np.ma.array([1, 1, 2, 2])})


def test_a_score_does_not_look_under_a_mask():
    forest = RandomForestRegressor(n_estimators=2).fit(X := np.eye(4), y := np.arange(4.0))
    with pytest.raises(BagwoodError, match="y contains NaN"):
        forest.score(X, np.ma.array(y, mask=MASK))
    with pytest.raises(BagwoodError, match="sample_weight contains NaN"):
        forest.score(X, y, np.ma.array(y, mask=MASK))


def test_a_masked_pixel_has_no_label():
    cube = xr.DataArray(np.arange(8.0).reshape(2, 2, 2), dims=("band", "y", "x"))
    labels = np.ma.array([1, -9999, 2, 2], np.int16, mask=MASK).reshape(2, 2)
    dataset = dataset_from(cube, labels, task="classification")
    assert dataset.train.X[:, 0].tolist() == [0, 2, 3]
    assert_array_equal(dataset.schema.labels, np.array([1, 2], np.int16), strict=True)
