"""The public data sets that are known by name. Loading one imports no data-frame library."""

import gzip
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.data.dataset import Dataset, Examples
from bagwood.data.named.download import DatasetUnavailable, PublicFile, fetch
from bagwood.data.schema import NumberColumns, Schema, made_up_names

__all__ = ["NAMED", "DatasetUnavailable"]

MYOCARDE_COLUMNS = ("FRCAR", "INCAR", "INSYS", "PRDIA", "PAPUL", "PVENT", "REPUL")
MYOCARDE_CLASSES = ("DECES", "SURVIE")


def _parse_usps(path: Path) -> NDArray[np.float64]:
    from pyarrow import csv, float64  # Several times quicker than NumPy's reader.

    names = [f"f{index}" for index in range(257)]
    table = csv.read_csv(
        path,
        csv.ReadOptions(autogenerate_column_names=True, block_size=1 << 24),
        csv.ParseOptions(delimiter=" "),
        csv.ConvertOptions(
            column_types=dict.fromkeys(names, float64()),
            include_columns=names,
            include_missing_columns=True,
        ),
    )
    return np.asarray(table.combine_chunks().to_batches()[0].to_tensor(null_to_nan=True))


def _parse_myocarde(path: Path) -> NDArray[np.float64]:
    def outcome(word: str) -> int:
        return MYOCARDE_CLASSES.index(word.strip('" ').replace("É", "E").replace("È", "E"))

    return np.loadtxt(path, delimiter=";", skiprows=1, converters={7: outcome}, encoding="utf-8")


def _parse_idx(path: Path) -> NDArray[np.uint8]:
    content = gzip.decompress(path.read_bytes())
    return np.frombuffer(content, np.uint8, offset=16 if "images" in path.name else 8)


def _thousandths(dtype: str, values: NDArray[Any]) -> NDArray[Any]:
    with np.errstate(invalid="ignore"):
        return np.rint(values * 1000).astype(dtype)


USPS_FILES = [
    PublicFile(
        name,
        f"https://hastie.su.domains/ElemStatLearn/datasets/{name}",
        _parse_usps,
        partial(_thousandths, "<i2"),
        sha256,
    )
    for name, sha256 in {
        "zip.train.gz": "2cc216e7da7dd0cd381c17183347bb4a9f06630c9512abdc6401a855ae8d575a",
        "zip.test.gz": "74bb82c5a296d6087871338c6bb8058fdb0af287a5b31a17f025c74abaea877f",
    }.items()
]
MYOCARDE_FILE = PublicFile(
    "myocarde.csv",
    "http://freakonometrics.free.fr/saporta.csv",
    _parse_myocarde,
    partial(_thousandths, "<i4"),
    "a22cbb320d7da6ad6e0a22993c52867bb46826433100dcc56e9ddcb07288e37d",
)
FASHION_FILES = [
    PublicFile(
        f"{stem}-ubyte.gz",
        f"https://github.com/zalandoresearch/fashion-mnist/raw/master/data/fashion/{stem}-ubyte.gz",
        _parse_idx,
        np.asarray,
        sha256,
        system_folder="/usr/share/datasets/fashion-mnist",
    )
    for stem, sha256 in {
        "train-images-idx3": "2e487a6c89124f78f2d7521542223cafe96f7123c3ca13d447772ac6ecbb3012",
        "train-labels-idx1": "657fbd221bfc9f4198cc14b5619cc33ec57c58dd0e47af4d99d6650759e869a7",
        "t10k-images-idx3": "c867c93ff95360594e8ec3287995350b824dd110b11595c0e13d5423f621867a",
        "t10k-labels-idx1": "3d0e6c6ea990b53b6f8f500a41cac93881d981b315f84578b7d915342ade01e9",
    }.items()
]


def _pictures(name: str, side: int, *parts: tuple[NDArray[Any], NDArray[Any]]) -> Dataset:
    """Square grey pictures in ten classes, named as if the label came first in a bare table."""
    target, *pixels = made_up_names(side * side + 1)
    columns, classes = NumberColumns(pixels), tuple(range(10))
    schema = Schema(columns, target, classes, "int64", named=False, n_fields=len(pixels) + 1)
    train, test = (
        Examples(np.require(X.reshape(len(y), -1), requirements=["C", "W"]), y.astype(np.int32))
        for X, y in parts
    )
    note = (
        f"{name}: {train.X.shape[0]:,} training and {test.X.shape[0]:,} test pictures "
        f"of {side} x {side} pixels, in 10 classes."
    )
    return Dataset(name, schema, train, test, (note,), (side, side))


def _usps() -> Dataset:
    tables = [fetch("usps", file) for file in USPS_FILES]
    return _pictures("usps", 16, *((table[:, 1:], table[:, 0]) for table in tables))


def _fashion_mnist() -> Dataset:
    X, y, test_X, test_y = (fetch("fashion-mnist", file) for file in FASHION_FILES)
    return _pictures("fashion-mnist", 28, (X, y), (test_X, test_y))


def _digits() -> Dataset:
    package = find_spec("sklearn")  # Importing scikit-learn would take longer than training.
    assert package is not None and package.origin is not None
    path = Path(package.origin).parent / "datasets" / "data" / "digits.csv.gz"
    table = np.loadtxt(path, delimiter=",", dtype=np.uint8)
    X, y = table[:, :-1], table[:, -1]
    held_out = np.zeros(len(y), bool)
    for digit in range(10):
        held_out[np.flatnonzero(y == digit)[3::4]] = True
    return _pictures("digits", 8, (X[~held_out], y[~held_out]), (X[held_out], y[held_out]))


def _myocarde() -> Dataset:
    table = fetch("myocarde", MYOCARDE_FILE)
    schema = Schema(NumberColumns(MYOCARDE_COLUMNS), "PRONO", MYOCARDE_CLASSES)
    rows = Examples(table[:, :-1].copy(), table[:, -1].astype(np.int32))
    note = f"myocarde: {len(table)} patients, 7 measurements, target PRONO (DECES or SURVIE)."
    return Dataset("myocarde", schema, rows, notes=(note,))


NAMED: dict[str, Callable[[], Dataset]] = {
    "usps": _usps,
    "myocarde": _myocarde,
    "digits": _digits,
    "fashion-mnist": _fashion_mnist,
}
