"""Tables that stay on disk."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

from bagwood.data.dataset import ChunkedMatrix
from bagwood.data.load import load_dataset
from bagwood.data.raster.grid import windows
from bagwood.errors import BagwoodError
from tests.data.tables import assert_is_survey, gathered, survey

CHUNKED = {"gather_bytes": 0, "chunk_bytes": 4000}


def numeric_table(path, n_columns=5, dtype=np.float32):
    X = np.random.default_rng(0).integers(0, 99, (1000, n_columns)).astype(dtype)
    y = np.where(np.arange(1000) % 7 == 0, np.nan, np.arange(1000) // 400)
    y[200:650] = np.nan
    if path.suffix == ".zarr":
        arrays = xr.Dataset({"X": (("sample", "feature"), X), "label": ("sample", y)})
        arrays.chunk(sample=150).to_zarr(path, consolidated=False)
    else:
        pd.DataFrame(X).add_prefix("f").assign(label=y).to_parquet(path)
    return X[~np.isnan(y)], y[~np.isnan(y)]


@pytest.mark.parametrize("row_group_size", [7, 250, 10**6])
def test_chunked_and_gathered_readings_agree(tmp_path, row_group_size):
    frame = survey(900).sort_values("soil", ignore_index=True)
    frame.loc[100:220, "crop"] = None
    frame.assign(n=range(900)).to_parquet(tmp_path / "t.parquet", row_group_size=row_group_size)
    whole = load_dataset(tmp_path / "t.parquet", target="crop")
    chunked = load_dataset(tmp_path / "t.parquet", target="crop", **CHUNKED)
    assert isinstance(whole.train.X, np.ndarray) and isinstance(chunked.train.X, ChunkedMatrix)
    assert (chunked.schema, chunked.notes) == (whole.schema, whole.notes)
    assert_is_survey(chunked, frame.dropna(subset="crop"))
    assert_array_equal(gathered(chunked.train.X), whole.train.X)


@pytest.mark.parametrize(
    ("n_rows", "n_values", "present", "times_the_limit", "is_gathered"),
    [
        (4000, 2**50, 1, 4, True),
        (4000, 2**50, 0.9, 4, True),
        (4000, 2**50, 0.2, 4, False),
        (4000, 500, 1, 4, False),
        (4000, 2**50, 1, 20, False),
        (140_000, 2**50, 1, 4, False),
    ],
)
def test_a_table_is_gathered_if_chunks_would_save_no_memory(
    tmp_path, n_rows, n_values, present, times_the_limit, is_gathered
):
    rng = np.random.default_rng(0)
    X = rng.integers(n_values, size=(n_rows, 4)) / 7
    X[rng.random(X.shape) > present] = np.nan
    pd.DataFrame(X).add_prefix("f").assign(y=np.arange(n_rows) % 2).to_parquet(
        tmp_path / "t.parquet"
    )
    sizes = {"gather_bytes": X.nbytes // times_the_limit, "chunk_bytes": X.nbytes // 8}
    found = load_dataset(tmp_path / "t.parquet", target="y", **sizes).train.X
    assert isinstance(found, np.ndarray) == is_gathered
    assert_array_equal(found if is_gathered else gathered(found), X)


def test_a_table_that_lists_the_same_rows_again_stays_in_chunks(tmp_path):
    X = np.tile(np.random.default_rng(0).random((600, 4)), (10, 1))
    frame = pd.DataFrame(X).add_prefix("f")
    frame.assign(y=frame.index % 2).to_parquet(tmp_path / "t.parquet")
    sizes = {"gather_bytes": X.nbytes // 4, "chunk_bytes": X.nbytes // 10}
    found = load_dataset(tmp_path / "t.parquet", target="y", **sizes).train.X
    assert isinstance(found, ChunkedMatrix)


@pytest.mark.parametrize("name", ["t.parquet", "t.zarr"])
@pytest.mark.parametrize(("n_columns", "dtype"), [(5, np.float32), (40, np.int8)])
def test_loaders_are_small_and_work_in_any_order(tmp_path, name, n_columns, dtype):
    X, y = numeric_table(tmp_path / name, n_columns, dtype)
    limit = 800 * n_columns
    rows = load_dataset(tmp_path / name, gather_bytes=0, chunk_bytes=limit).train
    assert (rows.y == y).all() and len(rows.X.loaders) > 3
    assert max(len(pickle.dumps(loader)) for loader in rows.X.loaders) < 2000
    order = np.random.default_rng(0).integers(0, len(rows.X.loaders), 20)
    with ThreadPoolExecutor(3) as pool:
        for i, chunk in zip(order, pool.map(lambda i: rows.X.loaders[i](), order), strict=True):
            assert chunk.dtype == dtype and chunk.nbytes <= limit
            assert (chunk == X[rows.X.starts[i] : rows.X.starts[i + 1]]).all()


def test_loaders_work_from_another_folder_without_pandas(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    loaders, total = [], 0
    for name in ("t.parquet", "t.zarr"):
        total += numeric_table(tmp_path / name)[0].sum()
        loaders += load_dataset(name, **CHUNKED).train.X.loaders
    script = (
        "import pickle, sys; print(sum(load().sum() for load in pickle.load(sys.stdin.buffer)));"
        "assert not {'pandas', 'xarray', 'scipy'} & set(sys.modules)"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", script], input=pickle.dumps(loaders), cwd=tmp_path.parent
    )
    assert float(printed) == total


def test_a_file_that_changes_or_goes_is_noticed(tmp_path):
    numeric_table(path := tmp_path / "t.parquet")
    loader = load_dataset(path, **CHUNKED).train.X.loaders[1]
    numeric_table(path, n_columns=6)
    with pytest.raises(BagwoodError, match="changed while"):
        loader()
    path.unlink()
    with pytest.raises(BagwoodError, match="every worker"):
        loader()


def test_a_gap_in_a_late_chunk_keeps_one_dtype(tmp_path):
    counts = pd.array([*range(5, 1004), None], "Int16")
    pd.DataFrame({"x": counts, "class": np.int8([0, 1] * 500)}).to_parquet(tmp_path / "t.parquet")
    X = gathered(load_dataset(tmp_path / "t.parquet", **CHUNKED).train.X)
    assert_array_equal(X[:, 0], counts.to_numpy(float, na_value=np.nan))


@pytest.mark.parametrize("most_rows", [1, 4, 5, 11, 20, 59, 1000])
def test_windows_cover_a_grid_in_order(most_rows):
    grid = np.arange(60).reshape(3, 4, 5)
    pieces = [grid[window].ravel() for window in windows(grid.shape, (2, 3, 2), most_rows)]
    assert np.concatenate(pieces).tolist() == list(range(60))
    assert max(map(len, pieces)) <= most_rows


@pytest.mark.parametrize(("usual", "late"), [("7", "1,234"), ("2024-01-31", "01/02/2024")])
def test_ambiguity_beyond_the_surveyed_rows_is_not_guessed(tmp_path, usual, late):
    for name, last in {"train": usual, "test": late}.items():
        frame = pd.DataFrame({"x": [usual] * 999 + [last], "class": [0, 1] * 500})
        frame.to_parquet(tmp_path / f"{name}.parquet")
    with pytest.raises(BagwoodError, match=r"row 1000, column 'x'.*Give --d"):
        load_dataset(tmp_path / "train.parquet", test=tmp_path / "test.parquet", chunk_bytes=4000)
