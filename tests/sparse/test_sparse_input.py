"""Sparse matrices, frames and LIBSVM files become the data set that their dense copy does."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from bagwood.data.load import load_dataset
from bagwood.data.memory import dataset_from, matrix_for
from bagwood.data.schema import Column, NumberColumns, Schema, made_up_names
from bagwood.data.stream import stream_table
from bagwood.errors import BagwoodError
from bagwood.sparse import SparseRows

X = np.random.default_rng(0).choice([0, 1, 2.5, 7], (40, 6), p=[0.7, 0.1, 0.1, 0.1])
Y = np.arange(40) % 2


def training_rows(X):
    return dataset_from(X, np.arange(X.shape[0]) % 2, task="classification").train.X


def test_only_a_large_and_nearly_empty_matrix_stays_sparse(monkeypatch):
    full = sparse.csr_array(np.tile(np.uint8([1, 0, 0]), (600, 200)))
    assert isinstance(training_rows(sparse.eye_array(600)), SparseRows)
    assert isinstance(training_rows(sparse.eye_array(500)), np.ndarray)
    assert isinstance(training_rows(full), np.ndarray)
    monkeypatch.setattr("bagwood.sparse.memory_limit", lambda: 10**5)
    assert isinstance(training_rows(full), SparseRows)
    with pytest.raises(BagwoodError, match="as the dense table"):
        np.asarray(training_rows(full))


@pytest.mark.parametrize("dtype", [bool, np.int8, np.int64, np.float32, np.longdouble])
def test_a_matrix_of_any_real_type_is_taken(kept_sparse, dtype):
    rows = training_rows(sparse.csc_matrix(X.astype(dtype)))
    np.testing.assert_array_equal(np.asarray(rows), training_rows(X.astype(dtype)), strict=True)


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (sparse.csr_array(X * 1j), "Complex data not supported"),
        (sparse.coo_array(X[0]), "Expected 2D array"),
        (sparse.csr_array((0, 3)), r"0 sample\(s\)"),
        (sparse.csr_array((3, 0)), r"0 feature\(s\)"),
    ],
)
def test_a_matrix_that_is_no_table_is_refused(kept_sparse, matrix, message):
    with pytest.raises(BagwoodError, match=message):
        training_rows(matrix)


def test_a_frame_of_sparse_columns_stays_sparse_and_is_matched_by_name(kept_sparse):
    frame = pd.DataFrame(X, columns=list("abcdef")).astype(pd.SparseDtype(float, 0))
    dataset = dataset_from(frame, Y, task="classification")
    assert dataset.schema.names == list("abcdef")
    for rows in (dataset.train.X, matrix_for(dataset.schema, frame.iloc[:, ::-1])):
        assert isinstance(rows, SparseRows)
        np.testing.assert_array_equal(np.asarray(rows), X)


def test_a_frame_that_leaves_out_gaps_keeps_them(kept_sparse):
    gaps = np.where(X == 0, np.nan, X)
    frame = pd.DataFrame(gaps).astype(pd.SparseDtype(float, np.nan))
    np.testing.assert_array_equal(training_rows(frame), gaps)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"drop": ["f2"], "weight": "f3", "group": "f5"},
        {"categorical": ["f4"], "missing": ["7"]},
        {"target": "f1"},
        {"missing": ["0"]},
    ],
    ids=str,
)
def test_libsvm_files_mean_the_same_when_they_stay_sparse(tmp_path, request, options):
    for part, rows in enumerate([slice(25), slice(25, None)]):
        dump_svmlight_file(X[rows], Y[rows] + 1, f"{tmp_path}/{part}.svm", zero_based=False)
    files = tmp_path / "*.svm"
    dense = load_dataset(files, test=files, **options)
    request.getfixturevalue("kept_sparse")
    ours = load_dataset(files, test=files, **options)
    assert ours.schema == dense.schema and ours.notes == dense.notes
    for side, expected in ((ours.train, dense.train), (ours.test, dense.test)):
        assert isinstance(side.X, SparseRows) == (options != {"missing": ["0"]})
        for name in ("X", "y", "weights", "groups"):
            np.testing.assert_array_equal(np.asarray(getattr(side, name)), getattr(expected, name))
    pieces = [np.asarray(rows) for rows, _ in stream_table(files, ours.schema, batch_rows=9)]
    np.testing.assert_array_equal(np.concatenate(pieces), dense.test.X)


def test_a_matrix_is_read_with_the_models_levels_and_marks(kept_sparse):
    columns = (Column("a", "category", ("1", "0")), *map(Column, "bcdef"))
    schema = Schema(columns, "y", missing=("7",))
    rows = matrix_for(schema, sparse.csr_array(X))
    np.testing.assert_array_equal(np.asarray(rows), matrix_for(schema, X))


def test_infinity_in_a_sparse_file_is_placed(kept_sparse, tmp_path):
    (tmp_path / "a.svm").write_text("1 1:1\n\n0\n0 2:1 90:inf\n")
    with pytest.raises(BagwoodError, match="line 4, column 'f90': infinity"):
        load_dataset(tmp_path / "a.svm")


def test_a_very_wide_schema_is_stored_in_a_few_bytes():
    names = made_up_names(30_000)
    mixed = tuple(map(Column, names[:15_000])), Column("c", "category", ("a", "b"))
    for columns, most in [
        (NumberColumns(names), 300),
        ((*mixed[0], mixed[1], *map(Column, names[15_000:])), 500),
        (NumberColumns(["V01", *names[1:]]), 12 * len(names)),
    ]:
        stored = json.dumps(Schema(columns, "y").to_json())
        assert len(stored) < most
        assert Schema.from_json(json.loads(stored)) == Schema(columns, "y")
