"""--missing."""

import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy import nan
from numpy.testing import assert_array_equal

from bagwood.data.load import load_dataset
from bagwood.data.memory import matrix_for
from bagwood.data.schema import Schema
from bagwood.errors import BagwoodError
from tests.data.tables import gathered, read_column, streamed


@pytest.mark.parametrize("classes", [("AS", "EU", "NA"), ("1", "2", "NA")])
def test_a_class_that_is_a_usual_mark_can_be_kept(saved, classes):
    path = saved("x,hue,class\n" + "".join(f"0.5,h{c},{c}\n" for c in [*classes, ""] * 4))
    dropped = load_dataset(path)
    assert len(dropped.train.y) == 8
    assert any("'NA'" in note and "--missing" in note for note in dropped.notes)
    kept = load_dataset(path, test=path, missing=[""])
    assert kept.schema.classes == classes and kept.train.y.tolist() == [0, 1, 2] * 4
    assert kept.train.X[:, 1].tolist() == [0, 1, 2] * 4
    assert kept.test.y.tolist() == [0, 1, 2, -1] * 4


def test_the_loss_of_one_class_of_two_names_the_option(saved):
    with pytest.raises(BagwoodError, match=r"'NA'.*--missing"):
        load_dataset(saved("x,class\n1,EU\n2,NA\n"))


def test_the_marks_replace_the_usual_ones_among_words(saved):
    cells = ["NA", " NA", "na", "?", "unknown", "", "-999.0"]
    column, X = read_column(saved, cells, missing=["unknown", "-999"])
    assert column.levels == ("?", "NA", "na")
    assert_array_equal(X, [1, 1, 2, 0, nan, nan, nan])


@pytest.mark.parametrize(
    ("cells", "mark"),
    [
        (["1", "-999"], "-999.0"),
        (["1.0", "-999.00", " -9.99e2", "(999)", "\N{MINUS SIGN}999", "NA"], "-999"),
        (["1,0", "-9999,0", "-9.999", "-9.999,00"], "-9999"),
        (["1,0", "-99,9"], "-99,9"),
        (["$1", "$9,999.00", "9999"], "9999"),
        (["1", "unknown"], "unknown"),
        (["1970-01-02", "-999", "-999.0"], "-999"),
        (["1970-01-02", "1900-01-01", "1 Jan 1900"], "1900-01-01"),
    ],
)
def test_a_mark_is_found_however_it_is_spelled(saved, cells, mark):
    assert_array_equal(read_column(saved, cells, missing=[mark])[1], [1] + [nan] * (len(cells) - 1))


@pytest.mark.parametrize("gather_bytes", [1, 10**6])
@pytest.mark.parametrize("suffix", ["parquet", "zarr", "xlsx", "csv"])
def test_marks_in_typed_formats_are_stored_and_used_again(tmp_path, suffix, gather_bytes):
    frame = pd.DataFrame(
        {
            "a": np.array([1, -999, 3, 4], np.int16),
            "b": np.array([-99.9, 2, 3, 4], np.float32),
            "target": [0.5, 1.5, -999, 2.5],
        }
    )
    path = tmp_path / f"table.{suffix}"
    if suffix == "zarr":
        xr.Dataset({name: ("row", frame[name].values) for name in frame}).to_zarr(
            path, consolidated=False
        )
    else:
        getattr(frame, "to_excel" if suffix == "xlsx" else f"to_{suffix}")(path, index=False)
    dataset = load_dataset(path, test=path, missing=["-999", "-99.9"], gather_bytes=gather_bytes)
    expected = np.array([[1, nan], [nan, 2], [3, 3], [4, 4]])
    assert_array_equal(gathered(dataset.train.X), expected[[0, 1, 3]])
    assert_array_equal(gathered(dataset.test.X), expected)
    assert_array_equal(dataset.test.y, [0.5, 1.5, nan, 2.5])
    schema = Schema.from_json(json.loads(json.dumps(dataset.schema.to_json())))
    assert schema == dataset.schema
    assert_array_equal(streamed(path, schema), expected)
    assert_array_equal(matrix_for(schema, frame), expected)
    assert_array_equal(matrix_for(schema, frame[["a", "b"]].to_numpy()), expected)


def test_a_new_files_marks_add_to_the_models(saved):
    schema = load_dataset(saved("x,class\n1,a\n2,b\n"), missing=["-999"]).schema
    X = streamed(saved("x\n-999\n-1\n5\n"), schema, missing=["-1"])
    assert_array_equal(X[:, 0], [nan, nan, 5])


def test_a_marked_weight_is_missing(saved):
    with pytest.raises(BagwoodError, match="line 3, column 'w': a weight"):
        load_dataset(saved("x,w,class\n1,1,a\n2,999,b\n"), weight="w", missing=["999"])
