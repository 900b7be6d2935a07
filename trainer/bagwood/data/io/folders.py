"""Which files of a folder, or of a glob's matches, hold a table's rows."""

import glob
import os
from collections.abc import Iterable
from typing import Any

from bagwood.data.io.formats import FORMATS
from bagwood.errors import BagwoodError

_NO_ROWS = (".", "_SUCCESS", "_metadata", "_common_meta", "_committed_", "_started_")
ZARR_MARKS = ("zarr.json", ".zgroup", ".zarray")
TABLE_LOGS = {
    "Delta": ("_delta_log", ""),
    "Hudi": (".hoodie", ""),
    "Iceberg": ("metadata", ".metadata.json"),
}
"""The folder that lists a table's current files, and how one of the names in it ends."""


def is_folder(system: Any, path: str) -> bool:
    try:
        return bool(system.isdir(path))
    except PermissionError:  # A key in S3 can be read without the right to list any.
        return False


def is_zarr(system: Any, path: str) -> bool:
    return is_folder(system, path) and any(system.exists(f"{path}/{mark}") for mark in ZARR_MARKS)


def parquet_parts(system: Any, folder: str) -> list[str]:
    if "file" in system.protocol:  # fsspec would respell the path.
        paths = [os.path.join(top, name) for top, _, names in os.walk(folder) for name in names]
    else:
        paths = system.find(folder)
    return [p for p in paths if not _is_hidden(p[len(folder) :]) and _is_parquet(system, p)]


def rasters(system: Any, folder: str) -> list[str]:
    """The files directly in a folder that may each hold a band of a scene."""
    if "file" in system.protocol:
        paths = [os.path.join(folder, name) for name in os.listdir(folder)]
    else:
        paths = _names_in(system, folder)
    suffixes = FORMATS["GeoTIFF"].suffixes
    return [p for p in paths if p.lower().endswith(suffixes) and not _is_hidden(p[len(folder) :])]


def fixed_folder(pattern: str) -> str:
    while glob.has_magic(pattern):
        pattern = os.path.dirname(pattern)
    return pattern


def matches(system: Any, pattern: str, remote: bool) -> list[str]:
    if not glob.has_magic(pattern):
        return []
    root, paths = fixed_folder(pattern), set()
    for path in system.glob(pattern) if remote else glob.glob(pattern, recursive=True):
        if _is_hidden(os.path.dirname(path)[len(root) :], spelled_out=pattern):
            continue
        name = os.path.basename(path)
        if system.isdir(path) and not is_zarr(system, path):
            paths.update([] if _is_hidden(name) else parquet_parts(system, path))
        elif not name.startswith(_NO_ROWS):
            paths.add(path)
    return list(paths)


def check_no_table_log(system: Any, paths: Iterable[str]) -> None:
    """Refuses a Delta, Hudi or Iceberg table, whose folder also holds deleted rows."""
    folders: set[str] = set()
    for folder in map(os.path.dirname, paths):
        while folder not in folders and os.path.basename(folder):
            if "=" not in os.path.basename(folder):  # A partition is not the top of a table.
                folders.add(folder)
            folder = os.path.dirname(folder)
    for folder in sorted(folders):
        for kind, (log, ending) in TABLE_LOGS.items():
            if any(name.endswith(ending) for name in _names_in(system, f"{folder}/{log}")):
                raise BagwoodError(
                    f"{os.path.basename(folder)} is kept as a table by {kind}, so it also holds "
                    "replaced and deleted rows. Export its current rows as plain Parquet."
                )


def _names_in(system: Any, folder: str) -> list[str]:
    try:
        return system.ls(folder, detail=False)
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return []


def _is_hidden(relative: str, spelled_out: str = "") -> bool:
    """Whether a folder on the path starts with . or _, as Spark's _temporary does."""
    steps, wanted = (set(path.replace(os.sep, "/").split("/")) for path in (relative, spelled_out))
    return any(step.startswith((".", "_")) and "=" not in step for step in steps - wanted)


def _is_parquet(system: Any, path: str) -> bool:
    """Goes by the suffix, or by the first bytes of a file such as Hive's 000000_0."""
    parquet = FORMATS["Parquet"]
    if path.lower().endswith(parquet.suffixes):
        return True
    if "." in os.path.basename(path).removesuffix(".c000") or not system.isfile(path):
        return False  # Such as a.parquet.bak, or one that is still being copied.
    with system.open(path, "rb", cache_type="none") as file:
        return file.read(4) in parquet.magic
