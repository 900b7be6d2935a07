import hashlib
import os
import subprocess
import sys

import numpy as np
import pytest
from sklearn.datasets import load_digits

from bagwood.data.load import load_dataset
from bagwood.data.named.download import DatasetUnavailable, PublicFile, cache_folder, fetch
from bagwood.errors import BagwoodError
from tests.data.tables import streamed

VALUES = np.array([[1.0, 2.0], [3.0, 4.0]])
TOY = PublicFile(
    "toy.txt",
    "http://127.0.0.1:9/files/published.txt",
    np.loadtxt,
    np.asarray,
    hashlib.sha256(VALUES.tobytes()).hexdigest(),
)


@pytest.fixture
def bare_machine(monkeypatch, tmp_path):
    monkeypatch.delenv("BAGWOOD_DATA", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def mirror(bare_machine, served, monkeypatch):
    monkeypatch.setenv("BAGWOOD_MIRROR", served[1])
    return served[0] / "published.txt"


def test_a_download_is_verified_by_value_and_kept(mirror):
    mirror.write_text("1.000 2\n3 4e0 \n")
    assert (fetch("toy", TOY) == VALUES).all()
    mirror.unlink()
    assert (fetch("toy", TOY) == VALUES).all()


@pytest.mark.parametrize("content", ["1 2\n3 5\n", "<html>Sign in</html>", None])
def test_a_wrong_download_is_not_kept(mirror, content):
    if content:
        mirror.write_text(content)
    with pytest.raises(DatasetUnavailable, match="published values" if content else "HTTP 404"):
        fetch("toy", TOY)
    assert not list(cache_folder("toy").iterdir())


def test_a_damaged_cache_is_replaced(mirror):
    mirror.write_text("1 2\n3 4\n")
    fetch("toy", TOY)
    (cache_folder("toy") / "toy.txt").write_text("1 2\n")
    assert (fetch("toy", TOY) == VALUES).all()


def test_the_supplied_folder_comes_first_and_is_verified(mirror, tmp_path, monkeypatch):
    monkeypatch.setenv("BAGWOOD_DATA", str(tmp_path))
    (tmp_path / "toy").mkdir()
    (tmp_path / "toy" / "toy.txt").write_text("1 2\n3 4\n")
    assert (fetch("toy", TOY) == VALUES).all()
    mirror.write_text("1 2\n3 4\n")
    (tmp_path / "toy" / "toy.txt").write_text("1 2\n3 9\n")
    with pytest.raises(BagwoodError, match="published values"):
        fetch("toy", TOY)


def test_an_unavailable_set_says_how_to_supply_it(bare_machine):
    assert os.environ["BAGWOOD_MIRROR"].startswith("http://127.0.0.1")
    with pytest.raises(DatasetUnavailable, match=r"BAGWOOD_DATA.*usps/zip\.train\.gz"):
        load_dataset("usps")


def test_digits_are_scikit_learns_with_a_fixed_split():
    digits, oracle = load_dataset("digits"), load_digits()
    ours = np.vstack([np.column_stack([rows.y, rows.X]) for rows in (digits.train, digits.test)])
    assert sorted(ours.tolist()) == sorted(np.column_stack([oracle.target, oracle.data]).tolist())
    assert (len(digits.test.y), digits.image_shape) == (445, (8, 8))
    assert (streamed("digits", digits.schema) == digits.test.X).all()


def test_options_apply_to_a_named_set():
    whole, fewer = load_dataset("digits"), load_dataset("digits", drop=["V2"])
    assert (whole.train.X[:, 1:] == fewer.train.X).all()
    assert (whole.test.X[:, 1:] == fewer.test.X).all() and (fewer.test.y == whole.test.y).all()
    assert fewer.image_shape is None
    assert load_dataset("digits", task="regression").schema.classes == ()


def test_a_named_set_imports_no_heavy_library():
    script = (
        "import sys; from bagwood.data.load import load_dataset; load_dataset('digits');"
        "assert not {'pandas', 'sklearn', 'xarray', 'scipy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "train", "test"),
    [
        ("usps", "usps/zip.train.gz", "usps/zip.test.gz"),
        ("myocarde", "myocarde/myocarde.csv", None),
    ],
)
def test_a_name_and_its_files_agree(data_folder, name, train, test):
    named = load_dataset(name)
    by_path = load_dataset(data_folder / train, test=test and data_folder / test)
    assert by_path.schema.names == named.schema.names
    assert by_path.schema.classes == named.schema.classes
    for ours, theirs in [(named.train, by_path.train), (named.test, by_path.test)][
        : 1 + bool(test)
    ]:
        assert (ours.X == theirs.X).all() and (ours.y == theirs.y).all()


@pytest.mark.slow
def test_the_public_tables(data_folder):
    penguins = load_dataset(data_folder / "tables/penguins.csv", target="sex")
    assert (penguins.train.X.shape, penguins.schema.classes) == ((333, 16), ("FEMALE", "MALE"))
    laid = penguins.train.X[2, penguins.schema.names.index("Date Egg")]
    assert laid == np.datetime64("2007-11-16").astype(int)
    houses = load_dataset(data_folder / "tables/house_prices.csv", target="SalePrice")
    assert houses.schema.classes == () and "Id" not in houses.schema.names
    assert "None" in houses.schema.columns[houses.schema.names.index("MasVnrType")].levels
    votes = load_dataset(data_folder / "tables/house_votes.csv")
    assert np.isnan(votes.train.X).sum() == 392
    assert load_dataset(data_folder / "tables/letter.csv.gz").schema.n_classes == 26
