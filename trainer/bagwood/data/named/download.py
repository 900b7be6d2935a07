"""Finds the files of a public data set on this machine, or downloads them, and checks them."""

import hashlib
import os
import tempfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import platformdirs
from numpy.typing import NDArray

from bagwood.errors import BagwoodError

TIMEOUT_SECONDS = 4


class DatasetUnavailable(BagwoodError):
    """A named data set is not on this machine and cannot be downloaded."""


@dataclass(frozen=True)
class PublicFile:
    name: str
    url: str
    parse: Callable[[Path], NDArray[Any]]
    canonical: Callable[[NDArray[Any]], NDArray[Any]]
    """Copies of a file differ in spelling and compression, so it is the values that are hashed."""
    sha256: str
    system_folder: str | None = None

    def values(self, path: Path) -> NDArray[Any] | None:
        """None if the file holds anything but the published values."""
        try:
            values = self.parse(path)
            digest = hashlib.sha256(self.canonical(values).tobytes()).hexdigest()
        except (OSError, ValueError, EOFError, zlib.error):
            return None
        return values if digest == self.sha256 else None


def cache_folder(dataset: str) -> Path:
    return platformdirs.user_cache_path("bagwood") / "data" / dataset


def fetch(dataset: str, file: PublicFile) -> NDArray[Any]:
    folders = [Path(file.system_folder)] if file.system_folder else []
    if supplied := os.environ.get("BAGWOOD_DATA"):
        folders[:0] = [Path(supplied).expanduser() / dataset, Path(supplied).expanduser()]
    for path in (folder / file.name for folder in folders):
        if path.is_file():
            if (values := file.values(path)) is None:
                raise BagwoodError(
                    f"{path} does not hold the published values of {dataset}. "
                    f"Replace it with {file.url}, or give its path to use it as it is."
                )
            return values
    cached = file.values(cache_folder(dataset) / file.name)
    return _download(dataset, file) if cached is None else cached


def _download(dataset: str, file: PublicFile) -> NDArray[Any]:
    import pooch

    mirror = os.environ.get("BAGWOOD_MIRROR")
    url = f"{mirror.rstrip('/')}/{file.url.rpartition('/')[2]}" if mirror else file.url
    folder = cache_folder(dataset)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            path = Path(scratch) / file.name
            pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS)(url, str(path), None)
            if (values := file.values(path)) is not None:
                path.replace(folder / file.name)
                return values
        cause = "it does not hold the published values"
    except (OSError, ValueError) as error:  # Its text may quote a mirror's credentials.
        status = getattr(getattr(error, "response", None), "status_code", None)
        cause = f"HTTP {status}" if status else type(error).__name__
    raise DatasetUnavailable(
        f"{dataset} is not on this machine, and {file.name} could not be downloaded"
        f"{' from BAGWOOD_MIRROR' if mirror else ''} ({cause}). Save {file.url} as "
        f"{folder / file.name}, or set BAGWOOD_DATA to a folder that holds {dataset}/{file.name}, "
        "or BAGWOOD_MIRROR to a URL that serves it."
    )
