"""Sparse rows are read, encoded, hashed and routed as their dense copy is."""

import pickle

import numpy as np
import pytest
from scipy import sparse

from bagwood.engine.fingerprints import fingerprint
from bagwood.ensemble.importance import permutation_losses
from bagwood.errors import BagwoodError
from bagwood.kernels.encode.codebook import encode_table
from bagwood.kernels.sparse.encoded import encode_sparse
from bagwood.learners.binary import BinaryRouter
from bagwood.learners.deep.learner import DeepTree
from bagwood.sparse import SparseRows
from bagwood.trees import TreeBlock
from tests.kernels.growing import Case
from tests.sparse.tables import mostly_zeros, rows_of, targets_for
from tests.support import task_of


def untidy(form, index_type=np.int32):
    """Cells in any order, many listed several times, and some as zero."""
    rng = np.random.default_rng(0)
    majors, minors = np.sort(rng.integers(0, 9, 400)), rng.integers(0, 9, 400).astype(index_type)
    values = rng.normal(size=400) * 10.0 ** rng.integers(-8, 8, 400) * (minors > 1)
    values[-1] = np.nan
    if form.startswith(("csr", "csc")):
        X = getattr(sparse, form)((values, minors, np.searchsorted(majors, range(10))), (9, 9))
        X.indices, X.indptr = X.indices.astype(index_type), X.indptr.astype(index_type)
        return X
    return getattr(sparse, form)(sparse.coo_array((values, (minors, majors)), (9, 9)))


@pytest.mark.parametrize("index_type", [np.int32, np.int64])
@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "dia", "bsr"])
def test_any_scipy_matrix_is_read_to_the_bit_and_left_as_it_was(form, kind, index_type):
    X = untidy(f"{form}_{kind}", index_type)
    before = pickle.dumps(X)
    rows = SparseRows.of(X)
    assert pickle.dumps(X) == before
    np.testing.assert_array_equal(np.asarray(rows), X.toarray())
    assert rows.csr.nnz == np.count_nonzero(X.toarray())


def test_an_index_beyond_the_table_is_refused():
    X = sparse.csr_array(np.eye(3))
    X.indices[1] = 3
    with pytest.raises(BagwoodError, match="not a sound sparse matrix"):
        SparseRows.of(X)


def assert_same_codes(X, n_levels):
    dense, table = encode_table(X, n_levels), encode_sparse(rows_of(X), n_levels)
    for name in ("decoded", "starts", "n_levels", "has_missing", "quantised", "n_rows"):
        np.testing.assert_array_equal(getattr(table.codebook, name), getattr(dense.codebook, name))
    for feature in range(X.shape[1]):
        codes = np.full(len(X), table.zero_codes[feature])
        entries = slice(*table.starts[feature : feature + 2])
        codes[table.rows[entries]] = table.codes[entries]
        np.testing.assert_array_equal(codes, dense.column(feature))
    return table


@pytest.mark.parametrize("n_rows", [1, 2, 9, 64, 700])
def test_the_codes_and_the_fingerprint_are_the_dense_ones(n_rows):
    X, n_levels = mostly_zeros(n_rows, n_rows, 150), np.zeros(150, np.int64)
    X[:, 7], n_levels[7] = np.arange(n_rows) % 5, 6
    assert_same_codes(X, n_levels)
    assert fingerprint(rows_of(X)) == fingerprint(X)


def test_columns_of_more_values_than_codes_get_the_dense_codes_too():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80_000, 4)) * (rng.random((80_000, 4)) < [0.01, 0.8, 0.9, 1])
    table = assert_same_codes(X, np.zeros(4, np.int64))
    assert table.codebook.quantised.tolist() == [False, False, True, True]


def test_a_vast_table_is_known_by_its_entries_alone():
    def vast(value, column):
        return SparseRows.of(sparse.coo_array(([value], ([5], [column])), (10**6, 10**6)))

    assert len({fingerprint(vast(*cell)) for cell in [(1, 1), (1.0, 1), (2, 1), (1, 2)]}) == 3


@pytest.mark.parametrize("n_classes", [0, 3])
def test_rows_reach_the_leaves_of_their_dense_copy(n_classes):
    X = mostly_zeros(n_classes, 900, 400, share=0.004)
    X[:, np.count_nonzero(X, axis=0) > 100] *= np.arange(900)[:, None] % 50 == 0
    case = Case(X[:600], targets_for(X[:600], n_classes))
    trees = [case.grow(seed, max_features=5) for seed in range(3)]
    router, rows = BinaryRouter(TreeBlock.of(trees)), np.arange(0, 600, 2, dtype=np.uint32)
    X[-1, ::2], X[-2, ::2] = np.inf, -np.inf
    np.testing.assert_array_equal(router.leaves(rows_of(X)), router.leaves(X))
    assert len(router._zero_paths.splits) > 200, "the trees have no long paths to jump along"

    table = encode_sparse(rows_of(case.X), case.n_levels)
    np.testing.assert_array_equal(router.training_leaves(table, rows), router.leaves(X[rows]))
    assert router.training_leaves(table, rows[:0]).shape == (3, 0)
    ours, dense = (
        permutation_losses(trees[0], DeepTree(), task_of(n_classes), each, rows, case.y[rows], 7)
        for each in (table, case.table())
    )
    assert ours.any() and ours.tobytes() == dense.tobytes()
