"""From a path, folder, glob or URL to the files that it means."""

import os
import shutil
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote, urlsplit

import fsspec

from bagwood.data.io import folders
from bagwood.data.io.failures import ShortLines
from bagwood.data.limits import GATHER_BYTES
from bagwood.errors import BagwoodError


@dataclass(frozen=True)
class FileLocation:
    """Where one input file or zarr store is."""

    url: str = field(repr=False)
    """An absolute path, or a URL, which may hold credentials."""
    name: str
    """Safe to show."""
    is_zarr: bool = False
    portable: bool = True
    """False for a temporary copy, which only this process can count on."""
    partition: tuple[tuple[str, str], ...] = ()
    """The column values that its folders' names give, as in year=2024/part-0.parquet."""

    @property
    def is_local(self) -> bool:
        return not is_url(self.url)

    def is_among(self, paths: Iterable[str]) -> bool:
        """Whether it is one of these files, under any name."""
        here = os.path.exists(self.url)
        return any(
            os.path.samefile(self.url, path) if here and os.path.exists(path) else self.url == path
            for path in paths
        )

    def open(self, read_ahead: bool = True) -> IO[bytes]:
        if self.is_local:
            return open(self.url, "rb")
        system, path = filesystem(self.url)
        return system.open(path, "rb", **({} if read_ahead else {"cache_type": "none"}))


def is_url(source: str) -> bool:
    return "://" in source and not source.startswith("file://")


def local_path(source: str) -> str:
    path = unquote(urlsplit(source).path) if source.startswith("file://") else source
    return str(Path(os.path.expanduser(path)).absolute())


def display_name(source: str) -> str:
    path = unquote(urlsplit(source).path) if is_url(source) else local_path(source)
    return os.path.basename(os.path.normpath(path)).lstrip(".") or "data"


def storage_options(url: str) -> dict[str, Any]:
    """The options for fsspec. aiohttp follows the proxy variables only if it is told to."""
    if not url.startswith(("http://", "https://")):
        return {}
    from aiohttp import ClientTimeout

    timeout = ClientTimeout(sock_connect=10, sock_read=60)
    return {"client_kwargs": {"timeout": timeout, "trust_env": True}}


def filesystem(url: str) -> tuple[Any, str]:
    try:
        return fsspec.core.url_to_fs(url, **storage_options(url))
    except (ImportError, ValueError) as error:
        raise BagwoodError(f"{urlsplit(url).scheme}:// URLs cannot be read: {error}") from None


def locate(source: str) -> list[FileLocation]:
    """Lists the files that a path, folder, glob or URL means: at least one, in a fixed order."""
    name = display_name(source)
    if source.startswith(("http://", "https://")):
        return [_on_the_web(source, name)]
    system, path = filesystem(source if is_url(source) else "file://")
    path = path.rstrip("/") if is_url(source) else local_path(source)
    if folders.is_folder(system, path) and not folders.is_zarr(system, path):
        root, paths = path, folders.parquet_parts(system, path) or folders.rasters(system, path)
        if not paths:
            raise BagwoodError(
                f"The folder {name} is no zarr store and holds no Parquet files or GeoTIFFs. "
                f"Name one file, or several with a glob such as '{name}/*.csv'."
            )
    elif _exists(system, path):
        if not is_url(source) and not (os.path.isfile(path) or os.path.isdir(path)):
            with open(path, "rb") as pipe, open(copy := _scratch_file(), "wb") as sink:
                shutil.copyfileobj(ShortLines(pipe, name), sink)
            return [FileLocation(copy, name, portable=False)]
        root, paths = path, [path]
    else:
        root, paths = folders.fixed_folder(path), folders.matches(system, path, is_url(source))
        if not paths:
            shown = name if is_url(source) else source
            raise BagwoodError(f"There is no file or data set {shown!r}. Check the path.")
    if paths != [path]:
        folders.check_no_table_log(system, paths)
    return [
        FileLocation(
            system.unstrip_protocol(p) if is_url(source) else p,
            p[len(root) :].lstrip("/") or name,
            folders.is_zarr(system, p),
            partition=_partition(p[len(root) :]),
        )
        for p in sorted(paths)
    ]


def _exists(system: Any, path: str) -> bool:
    """fsspec's own `exists` takes a refusal or a lost connection for absence."""
    if "file" in system.protocol:
        return os.path.exists(path)
    try:
        return bool(system.info(path))
    except FileNotFoundError:
        return False


def _partition(relative: str) -> tuple[tuple[str, str], ...]:
    pairs = [step.partition("=") for step in relative.split("/")[:-1] if "=" in step]
    return tuple(
        (unquote(key), "" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value))
        for key, _, value in pairs
    )


def _on_the_web(url: str, name: str) -> FileLocation:
    """Downloads the file, unless it is large Parquet or GeoTIFF that can be sent in ranges."""
    if name.lower().endswith(".zarr"):
        return FileLocation(url.rstrip("/"), name, is_zarr=True)
    from urllib.request import getproxies, proxy_bypass

    from aiohttp import ClientError

    system, _ = filesystem(url)
    try:
        if name.lower().endswith((".parquet", ".tif", ".tiff")) and _is_large_and_seekable(
            system, url
        ):
            return FileLocation(url, name)
        system.get_file(url, copy := _scratch_file())
    except (OSError, ClientError) as error:  # Its text would show the URL's credentials.
        status = 404 if isinstance(error, FileNotFoundError) else getattr(error, "status", None)
        cause = f"HTTP {status}" if status else type(error).__name__
        host = urlsplit(url).hostname or ""
        proxied = urlsplit(url).scheme in getproxies() and not proxy_bypass(host)
        raise BagwoodError(
            f"{name} could not be fetched from {host} ({cause}). "
            f"Check the URL and the {'proxy variables' if proxied else 'network'}."
        ) from None
    return FileLocation(copy, name, portable=False)


def _is_large_and_seekable(system: Any, url: str) -> bool:
    if (system.size(url) or 0) <= GATHER_BYTES // 8:
        return False
    try:
        with system.open(url, "rb", cache_type="none") as file:
            file.seek(1)
            return len(file.read(1)) == 1
    except ValueError:
        return False


@cache
def _scratch_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="bagwood-")  # Removed when the process ends.


def _scratch_file() -> str:
    handle, path = tempfile.mkstemp(dir=_scratch_folder().name)
    os.close(handle)
    return path
