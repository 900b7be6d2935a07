"""LIBSVM's lines of index:value pairs."""

import bz2

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file

from bagwood.data.load import load_dataset
from bagwood.data.memory import dataset_from
from bagwood.errors import BagwoodError
from tests.data.tables import streamed

ROWS = "+1 1:0.5 3:2\n-1 2:-1e-3\n+1\n-1 1:7 2:1 3:1\n"
X = [[0.5, 0, 2], [0, -0.001, 0], [0, 0, 0], [7, 1, 1]]


@pytest.mark.parametrize("name", ["a.libsvm", "a.SVM", "a.txt", "a1a", "a.scale.bz2"])
@pytest.mark.parametrize("zero_based", [True, False])
def test_it_reads_what_scikit_learn_writes(tmp_path, name, zero_based):
    random = np.random.default_rng(0)
    X = random.normal(size=(50, 9)).round(5) * (random.random((50, 9)) < 0.3)
    y = random.choice([-1, 1], 50)
    with (bz2.open if name.endswith("bz2") else open)(tmp_path / name, "wb") as file:
        dump_svmlight_file(X, y, file, zero_based=zero_based, comment="made up", query_id=y + 2)
    dataset = load_dataset(tmp_path / name, chunk_bytes=500)
    assert dataset.schema.names[0] == ("f0" if zero_based else "f1")
    np.testing.assert_array_equal(dataset.train.X, X)
    assert (dataset.schema.labels[dataset.train.y] == y).all()
    for schema in (dataset.schema, dataset_from(X, y, task="classification").schema):
        np.testing.assert_array_equal(streamed(tmp_path / name, schema), X)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("1 1:4\n", [[4, 0, 0]]),
        ("1 2:4 900:1\n-1 3:5\n", [[0, 4, 0], [0, 0, 5]]),
        ("1\n", [[0, 0, 0]]),
        ("2:4 3:5\n1:1\n", [[0, 4, 5], [1, 0, 0]]),
    ],
)
def test_new_rows_may_be_narrower_wider_or_unlabelled(saved, rows, expected):
    dataset = load_dataset(saved(ROWS, "a.svm"), test=(path := saved(rows, "b.svm")))
    assert dataset.train.X.tolist() == X
    assert dataset.test.X.tolist() == streamed(path, dataset.schema).tolist() == expected
    assert (dataset.test.y is None) == rows.startswith("2:")


def test_files_that_count_differently_are_refused(saved):
    ones, zeros = saved(ROWS, "a.svm"), saved("1 0:1 2:1\n-1 1:1\n", "b.svm")
    for train, test in ((ones, zeros), (zeros, ones)):
        with pytest.raises(BagwoodError, match="counts from 0 and the other from 1"):
            load_dataset(train, test=test)
    unnamed = dataset_from(np.array(X), [0, 1, 0, 1], task="classification").schema
    with pytest.raises(BagwoodError, match="do not show how they match"):
        streamed(saved("1 1:1 2:1\n", "c.svm"), unnamed)


def test_parts_of_different_widths_are_one_table(saved, tmp_path):
    saved("1.5 1:1\n", "part-0"), saved("2.5 3:1\n", "part-1")
    dataset = load_dataset(tmp_path / "part-*")
    assert dataset.train.X.tolist() == [[1, 0, 0], [0, 0, 1]]
    assert dataset.train.y.tolist() == [1.5, 2.5] and not dataset.schema.classes


def test_a_table_of_times_is_still_text(saved):
    path = saved("".join(f"{i % 2} 09:{10 + i} 17:{10 + i}\n" for i in range(9)), "shifts.txt")
    assert load_dataset(path, target="V1").train.X[0].tolist() == [33_000, 61_800]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1 2:1 1:1", "line 6 is not a number followed"),
        ("1 1:deep", "line 6 is not"),
        ("1 1", "line 6 is not"),
        ("1,2 1:1", "line 6 has several labels"),
        ("1 1:inf", "line 6, column 'f1': infinity"),
        ("1 2000000000:1", "the limit is 5,000,000"),
    ],
)
def test_what_cannot_be_read_is_named(saved, line, message):
    with pytest.raises(BagwoodError, match=message):
        load_dataset(saved(f"# made up\n{ROWS}{line}\n{ROWS}", "a.svm"))
