"""If this fails after an upgrade of zarr, mend `bagwood/store/zarr_internals.py`."""

import re
from pathlib import Path

from zarr.storage import LocalStore

import bagwood
from bagwood.store.zarr_internals import read_keys, skip_opening, write_keys


def test_single_keys_are_read_without_making_the_folder_and_then_written(tmp_path):
    store = LocalStore(tmp_path / "run")
    skip_opening(store)
    assert read_keys(store, ["a/b"]) == [None] and not (tmp_path / "run").exists()
    write_keys(store, {"a/b": b"text"})
    assert read_keys(store, ["a/b"]) == [(tmp_path / "run/a/b").read_bytes()] == [b"text"]


def test_no_other_module_imports_zarrs_core():
    sources = Path(bagwood.__file__).parent.rglob("*.py")
    users = {path.name for path in sources if re.search(r"zarr\.core\b", path.read_text("utf-8"))}
    assert users == {"zarr_internals.py"}
