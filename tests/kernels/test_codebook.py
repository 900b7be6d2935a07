import pickle
from functools import reduce

import numpy as np
import pytest

from bagwood.errors import BagwoodError
from bagwood.kernels.encode.codebook import (
    codebook_of,
    encode,
    encode_table,
    merge,
    merge_all,
    summarise,
)
from bagwood.kernels.encode.encoded import MAX_LEVELS, MAX_VALUES, Encoded
from bagwood.kernels.simd.transpose import transpose


def ordered(X, threads=1):
    return encode_table(X, np.zeros(X.shape[1], np.int64), threads)


def assert_same_table(a, b):
    for name in ("decoded", "starts", "n_levels", "has_missing", "quantised", "n_rows"):
        np.testing.assert_array_equal(getattr(a.codebook, name), getattr(b.codebook, name), name)
    np.testing.assert_array_equal(a.packed(), b.packed())


def awkward_table(n_rows):
    rng = np.random.default_rng(0)
    extremes = [-1.7e308, -1.0, -5e-324, -0.0, 0.0, 5e-324, 1.0, np.nextafter(1, 2), 1.7e308]
    columns = [
        rng.normal(size=n_rows),
        np.where(rng.random(n_rows) < 0.02, np.nan, rng.lognormal(0, 20, n_rows)),
        np.arange(n_rows),
        rng.choice(extremes, n_rows),
        rng.choice([0.0, 5e-324, 1e-323], n_rows),
        np.full(n_rows, np.nan),
        np.full(n_rows, 7),
        np.arange(n_rows) % 256,
        np.where(np.arange(n_rows) == 300, np.nan, np.arange(n_rows) % 256),
        rng.choice([0, 3, 299, np.nan], n_rows),
    ]
    return np.column_stack(columns), np.array([0] * 9 + [400])


@pytest.mark.parametrize("n_rows", [1, 700, MAX_VALUES, MAX_VALUES + 1, 150_000])
def test_codes_are_ranks(n_rows):
    X, n_levels = awkward_table(n_rows)
    table = encode_table(X, n_levels, 2)
    book = table.codebook
    for j, column in enumerate(X.T):
        distinct = np.arange(400) if n_levels[j] else np.unique(column[~np.isnan(column)])
        assert book.quantised[j] == (len(distinct) > MAX_VALUES)
        if book.quantised[j]:
            assert MAX_VALUES * 0.8 < len(book.values(j)) <= MAX_VALUES
            assert (np.diff(book.values(j)) > 0).all() and book.values(j)[-1] == distinct[-1]
        else:
            np.testing.assert_array_equal(book.values(j), distinct)
        np.testing.assert_array_equal(table.column(j), np.searchsorted(book.values(j), column))
        np.testing.assert_array_equal(table.column(j) == book.missing_code(j), np.isnan(column))


@pytest.mark.parametrize(
    ("centre", "extreme", "count"),
    [(0, 1e6, 5), (0, -1e6, 5), (0, 1e6, 3000), (1.6e9, 1.6e9 + 50, 5), (1.6e9, 1.6e9 - 50, 500)],
)
def test_rare_extremes_share_no_code_with_the_rest(centre, extreme, count):
    random = np.random.default_rng(0)
    rare = random.permutation(400_000) < count
    column = np.where(rare, extreme, centre) + random.normal(size=len(rare))
    table = ordered(column[:, None])
    codes, values = table.column(0), table.codebook.values(0)
    assert not set(codes[rare]) & set(codes[~rare])
    threshold = values[min(codes[rare].max(), codes[~rare].max())]
    assert abs(threshold - (centre + extreme) / 2) < 5


@pytest.mark.parametrize(
    "cuts", [[], [1], [0, 30_000, 30_000, 60_001], [70_000, 139_999], range(0, 140_000, 9000)]
)
def test_chunks_and_the_order_of_merges_change_nothing(cuts):
    X, n_levels = awkward_table(140_000)
    chunks = np.split(X, cuts)
    summaries = [summarise(c, s, len(X), n_levels) for c, s in zip(chunks, [0, *cuts], strict=True)]
    whole = encode_table(X, n_levels, 1)
    for merged in (reduce(merge, summaries), merge(*summaries[::-1]), merge_all(summaries)):
        assert merged.sizes.max() <= MAX_VALUES
        book = codebook_of(merged)
        packed = np.concatenate([encode(chunk, book, 1).packed() for chunk in chunks])
        assert_same_table(Encoded.from_packed(book, packed), whole)


@pytest.mark.parametrize("n_rows", [1, 7, 500])
def test_a_short_chunk_gets_the_codes_that_it_has_in_the_whole_table(n_rows):
    X, n_levels = awkward_table(140_000)
    whole = encode_table(X, n_levels, 1)
    extremes = np.concatenate([np.nan_to_num(X).argmin(axis=0), np.nan_to_num(X).argmax(axis=0)])
    for first in extremes:
        rows = slice(first, first + n_rows)
        np.testing.assert_array_equal(
            encode(X[rows], whole.codebook).packed(), whole.packed()[rows]
        )


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", ">i2", "i8", "f2", "f4", "g"])
def test_dtype_and_memory_order_change_nothing(dtype):
    X = np.random.default_rng(0).integers(-128, 128, (600, 37)).astype(dtype)
    X[:, 3] = np.arange(600).astype(dtype)
    X[:, 5] = X[:, 5] > 0
    n_levels = np.zeros(37, np.int64)
    for n_levels[5] in (2, 300):
        expected = encode_table(X.astype(float), n_levels, 1)
        for same in (X, np.asfortranarray(X), np.repeat(X, 2, 1)[:, ::2], X[::-1].copy()[::-1]):
            assert_same_table(encode_table(same, n_levels, 1), expected)


def test_a_wide_table_of_bytes_is_the_same_on_any_threads():
    X = np.random.default_rng(0).integers(-1, 3, (150, 9000), np.int8)
    table = ordered(X, 3)
    assert table.codebook.row_bytes == 9000
    assert_same_table(table, ordered(X.astype(np.float32)))


def test_a_pickle_holds_the_codes_once():
    table = encode_table(*awkward_table(5000), 1)
    table.packed()
    pickled = pickle.dumps(table)
    assert len(pickled) < table.nbytes + 2000
    assert_same_table(pickle.loads(pickled), table)


@pytest.mark.parametrize("shape", [(1, 1), (15, 40), (16, 16), (17, 33), (200, 70)])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_transpose_writes_only_its_target(shape, dtype):
    source = np.random.default_rng(0).integers(1, 250, (shape[0], shape[1] + 3), dtype)[:, 2:-1]
    frame = np.zeros((shape[1] + 2, shape[0] + 2), dtype)
    transpose(source, frame[1:-1, 1:-1])
    np.testing.assert_array_equal(frame, np.pad(source.T, 1))


@pytest.mark.parametrize("infinity", [np.inf, -np.inf])
@pytest.mark.parametrize("n_rows", [5, 70_000])
def test_infinity_is_refused_by_column(infinity, n_rows):
    X = np.random.default_rng(0).normal(size=(n_rows, 12))
    X[-1, 10] = infinity
    with pytest.raises(BagwoodError, match="Column 10 holds infinity"):
        ordered(X, 2)


@pytest.mark.parametrize("level", [-1, 0.5, 3])
def test_a_category_must_hold_its_levels(level):
    with pytest.raises(BagwoodError, match="Column 1 is a category of 3 levels"):
        encode_table(np.array([[0.0, 1], [0, level]]), np.array([0, 3]), 1)


def test_too_many_levels_are_refused():
    with pytest.raises(BagwoodError, match="limit of 65,000"):
        encode_table(np.zeros((2, 1)), np.array([MAX_LEVELS + 1]), 1)


@pytest.mark.parametrize("changed", [np.array([[0, 9]], np.int8), [[0, 9.0]], [[0, np.nan]]])
def test_rows_beyond_their_codebook_are_refused(changed):
    with pytest.raises(BagwoodError, match="Column 1 changed"):
        encode(changed, ordered(np.eye(2)).codebook, 1)


def test_damaged_packed_rows_are_refused():
    table = ordered(np.eye(2))
    with pytest.raises(ValueError, match="codebook lacks"):
        Encoded.from_packed(table.codebook, table.packed() + 2)
