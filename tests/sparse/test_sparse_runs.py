"""Sparse tables from end to end: in estimators, on a cluster, in a store and in the command."""

import json
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from bagwood import (
    BagwoodError,
    CartClassifier,
    OBSTreeClassifier,
    RandomForestClassifier,
    load,
    report,
)
from bagwood.cli import main
from bagwood.engine.sources import EncodedSource
from bagwood.kernels.sparse.encoded import encode_sparse
from bagwood.sparse import SparseRows
from bagwood_cluster.connect import connect
from tests.docs.pages import blocks
from tests.sparse.tables import mostly_zeros, targets_for
from tests.support import contents, files_of

pytestmark = pytest.mark.filterwarnings("ignore:Some inputs do not have OOB scores")

X = mostly_zeros(0, 400, 90)
Y = targets_for(X, 3)


def forest(trees=6, **options):
    options = {"oob_score": True, "random_state": 0, "n_jobs": 2} | options
    return RandomForestClassifier(trees, **options)


def command(line):
    with pytest.raises(SystemExit) as ended:
        main(line.split())
    assert not ended.value.code


def vast(n_rows=3000, n_columns=100_000):
    """Its dense copy would take 2.4 GB. The class is whether a row has one of ten columns."""
    rng = np.random.default_rng(0)
    y, columns = np.arange(n_rows) % 2, rng.integers(10, n_columns, (n_rows, 8))
    columns[y == 1, 0] = rng.integers(0, 10, n_rows // 2)
    columns[0, 1] = n_columns - 1
    starts = np.arange(0, columns.size + 1, 8, dtype=np.int32)
    parts = np.ones(columns.size), columns.ravel().astype(np.int32), starts
    return sparse.csr_array(parts, (n_rows, n_columns)), y


@pytest.mark.parametrize("single", [CartClassifier, OBSTreeClassifier])
def test_a_single_tree_makes_the_table_dense_if_there_is_room(single, kept_sparse, monkeypatch):
    rows, y = np.nan_to_num(X[:60, :8]), Y[:60]
    dense, ours = (single(xval=0, random_state=0).fit(X, y) for X in (rows, sparse.csr_array(rows)))
    assert ours.to_text() == dense.to_text()
    np.testing.assert_array_equal(ours.predict(sparse.coo_array(rows)), dense.predict(rows))
    monkeypatch.setattr("bagwood.sparse.memory_limit", lambda: 1000)
    with pytest.raises(BagwoodError, match="as the dense table"):
        single().fit(sparse.csr_array(rows), y)


def test_infinity_cannot_be_learned_from(kept_sparse):
    with pytest.raises(BagwoodError, match="Column 2 holds infinity"):
        forest().fit(sparse.csc_array([[0, 1, 0], [0, 0, np.inf]]), [0, 1])


@pytest.mark.slow
def test_a_forest_answers_as_that_of_the_dense_copy(kept_sparse):
    weights, options = np.arange(400) % 3, {"permutation_importance": True}
    ours, dense = (forest(**options).fit(rows, Y, weights) for rows in (sparse.csc_matrix(X), X))
    assert contents(ours.model_.run) == contents(dense.model_.run)
    np.testing.assert_array_equal(ours.oob_decision_function_, dense.oob_decision_function_)
    assert report.plot_confusion(ours, sparse.csr_array(X), Y).axes
    for method in ("predict", "predict_proba", "apply"):
        answers = getattr(ours, method)(sparse.coo_array(X))
        np.testing.assert_array_equal(answers, getattr(dense, method)(X))


@pytest.mark.slow
def test_a_cluster_resumes_from_the_sparse_table_what_the_dense_one_began(kept_sparse, tmp_path):
    forest(2, store=tmp_path).fit(X, Y)
    with connect("local", workers=2, threads=1, dashboard_port=0) as connection:
        forest(store=tmp_path, client=connection.client).fit(sparse.csr_array(X), Y)
    assert contents(tmp_path) == contents(forest().fit(X, Y).model_.run)


@pytest.mark.slow
def test_a_very_wide_table_takes_little_memory_and_little_room(kept_sparse, tmp_path):
    forest(1).fit(sparse.csr_array(X), Y)  # Compiling is slow while memory is traced.
    rows, y = vast()
    tracemalloc.start()
    fitted = forest(2, max_features=None, max_depth=12, n_jobs=1).fit(rows, y)
    score, leaves = fitted.score(rows, y), fitted.apply(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert score == 1 and leaves.shape == (3000, 2) and peak < 100e6
    fitted.save(tmp_path)
    assert len(pickled := pickle.dumps(fitted)) < 200_000
    assert sum(map(len, files_of(tmp_path).values())) < 200_000
    assert pickle.loads(pickled).score(rows, y) == load(tmp_path).score(rows, y) == 1


@pytest.mark.slow
def test_the_guides_example_works(capsys):
    exec(dict(blocks("docs/guides/sparse.md"))["py"], {})
    assert capsys.readouterr().out == "['spam']\n"


@pytest.mark.slow
def test_the_command_trains_reports_and_predicts_on_a_wide_file(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("bagwood.sparse.memory_limit", lambda: 10**8)
    rows, y = vast(1000, 50_000)
    rows.sum_duplicates()
    dump_svmlight_file(rows[:800], y[:800], "train.svm")
    dump_svmlight_file(rows[800:], y[800:], "test.svm")
    options = "--method forest --max-features 1.0 --trees 3 --cluster threads --out run --json"
    command(f"train train.svm --test test.svm {options}")
    assert json.loads(capsys.readouterr().out)["test_accuracy"] == 1
    command("predict run test.svm --out answers.csv")
    assert pd.read_csv("answers.csv")["prediction"].tolist() == y[800:].tolist()
    assert sum(map(len, files_of(tmp_path / "run").values())) < 1e6
    assert not list(tmp_path.glob("run/report/plane*"))


def test_a_worker_needs_room_for_the_entries_and_not_for_the_cells():
    rows, _ = vast()
    source = EncodedSource(encode_sparse(SparseRows.of(rows), np.zeros(100_000, np.int64)), "")
    by_row = SparseRows(source.table.by_row).nbytes
    one, four = (source.worker_bytes(3000, threads) for threads in (1, 4))
    assert len(pickle.dumps(source)) + by_row < one < four < 100e6
