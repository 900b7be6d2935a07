"""Where a run is kept: a folder or a bucket, as zarr nodes and as plain files."""

import errno
import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import fsspec
import numpy as np
import zarr
from zarr.codecs import Crc32cCodec, TransposeCodec, ZstdCodec
from zarr.storage import FsspecStore, LocalStore, MemoryStore, StorePath

from bagwood.errors import BagwoodError, DamagedRunError
from bagwood.store.manifest import digest_of
from bagwood.store.zarr_internals import read_key, skip_opening, write_key

# A cached listing would hide other machines' writes.
_REMOTE_OPTIONS = {"use_listings_cache": False}
_S3_PERMISSIONS = (
    "A run needs s3:ListBucket on the bucket, without which S3 refuses even to say that a key is "
    "missing, and s3:GetObject, s3:PutObject and s3:DeleteObject on its keys. "
)

T = TypeVar("T")


@dataclass(frozen=True)
class ArraySpec:
    """All that is needed to write one array's metadata."""

    path: str
    dimensions: tuple[str, ...]
    shape: tuple[int, ...]
    chunks: tuple[int, ...]
    dtype: Any
    fill: Any = None

    def metadata(self) -> bytes:
        files: dict[str, Any] = {}
        # Trees mostly agree, so votes compress best with each row's side by side.
        votes = self.dimensions == ("tree", "sample")
        zarr.create_array(
            MemoryStore(files),
            shape=self.shape,
            chunks=tuple(max(1, size) for size in self.chunks),
            dtype=self.dtype,
            fill_value=self.fill,
            dimension_names=self.dimensions,
            filters=[TransposeCodec(order=(1, 0))] if votes else [],
            compressors=(ZstdCodec(level=1 if votes else 3), Crc32cCodec()),
        )
        return files["zarr.json"].to_bytes()

    @classmethod
    def whole(cls, path: str, dimensions: tuple[str, ...], values: np.ndarray) -> "ArraySpec":
        rows = min(len(values), max(1, 2**20 // max(1, values[:1].size)))
        dtype = str if values.dtype.kind in "OUT" else values.dtype
        return cls(path, dimensions, values.shape, (rows, *values.shape[1:]), dtype)


def _group(attributes: dict[str, Any] | None) -> bytes:
    sealed = {**attributes, "checksum": digest_of(attributes)} if attributes else {}
    return json.dumps({"zarr_format": 3, "node_type": "group", "attributes": sealed}).encode()


def _fresh(read: Callable[[], T]) -> T:
    """On NFS, a file that another machine has just replaced is stale until it is opened again."""
    for pause in (0, 0.01, 0.1, 0.5, 1):
        try:
            return read()
        except OSError as error:
            if error.errno != errno.ESTALE:
                raise
        time.sleep(pause)
    return read()


def _files_under(folder: str) -> list[str]:
    """fsspec's own walk takes a folder that it fails to read for an empty one."""

    def unless_missing(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError | NotADirectoryError):
            raise error

    walk = os.walk(folder, onerror=unless_missing)
    return [Path(parent, name).as_posix() for parent, _, names in walk for name in names]


class RunLocation:
    """Reads and writes a run's files, and turns each failure into a message for the user."""

    def __init__(self, address: str | os.PathLike[str]) -> None:
        self.name = os.fspath(address).rstrip("/") or "/"
        """As the user gave it."""
        scheme, remote, _ = self.name.partition("://")
        if not remote:
            # Not through fsspec, which reads a colon in a folder's name as a protocol.
            self.files = fsspec.filesystem("file")
            self.root = self.url = Path(self.name).expanduser().resolve().as_posix()
        elif scheme != "s3":
            raise BagwoodError(f"A run is kept in a folder or at s3://, not at {scheme}://.")
        elif "@" in urlsplit(self.name).netloc or "?" in self.name:
            raise BagwoodError("Give a store's credentials in the environment, not in its address.")
        else:
            self.url = self.name
            try:
                self.files, self.root = fsspec.url_to_fs(self.url, **_REMOTE_OPTIONS)
            except ImportError as error:
                raise BagwoodError(f"{self.name} needs Bagwood's `s3` extra: {error}") from error
        self._remote = bool(remote)
        self._store = (
            FsspecStore.from_url(self.url, _REMOTE_OPTIONS) if remote else LocalStore(self.root)
        )
        skip_opening(self._store)

    def __reduce__(self) -> tuple[Any, ...]:
        return RunLocation, (self.url,)

    @contextmanager
    def access(self, verb: str) -> Iterator[None]:
        """Explains a failure of the disk or network. S3's errors share no base with the disk's."""
        try:
            yield
        except Exception as error:
            library = type(error).__module__.partition(".")[0]
            if not (
                isinstance(error, OSError) or library in ("botocore", "aiobotocore", "aiohttp")
            ):
                raise
            cause = str(getattr(error, "strerror", None) or error) or type(error).__name__
            if library == "aiohttp":
                cause = f"the connection broke during a transfer ({cause})"
            needs = _S3_PERMISSIONS if self._remote and isinstance(error, PermissionError) else ""
            raise BagwoodError(
                f"Cannot {verb} {self.name}: {cause.rstrip('.')}. {needs}Trees already stored are "
                "safe; mend that and run the same command again."
            ) from error

    def damage(self, what: str) -> DamagedRunError:
        return DamagedRunError(
            f"{self.name}: {what} is missing or damaged. Train again with the same command to "
            "regrow what is lost."
        )

    def get(self, key: str) -> bytes | None:
        with self.access("read"):
            return _fresh(lambda: read_key(self._store, key))

    def put(self, key: str, content: bytes) -> None:
        """Replaces the file whole, or not at all."""
        with self.access("write to"):
            write_key(self._store, key, content)

    def remove(self, key: str) -> None:
        with self.access("write to"), suppress(FileNotFoundError):
            self.files.rm_file(f"{self.root}/{key}")

    def below(self, folder: str = "") -> list[str]:
        """The files under a folder, relative to it."""
        prefix = f"{self.root}/{folder}".rstrip("/") + "/"
        find = self.files.find if self._remote else _files_under
        with self.access("read"):
            return [path.removeprefix(prefix) for path in _fresh(lambda: find(prefix))]

    def put_group(self, path: str, attributes: dict[str, Any] | None = None) -> None:
        self._put_metadata(path, _group(attributes))

    def is_plain_group(self, path: str) -> bool:
        return self.get(f"{path}/zarr.json") == _group(None)

    def _put_metadata(self, path: str, content: bytes) -> None:
        """Does not rewrite a file that is right, since a power cut can empty one just written."""
        if self.get(key := f"{path}/zarr.json".lstrip("/")) != content:
            self.put(key, content)

    def attributes(self, path: str) -> dict[str, Any] | None:
        """A group's attributes, or None if they are missing, damaged or another program's."""
        content = self.get(f"{path}/zarr.json".lstrip("/"))
        try:
            attributes = json.loads(content or b"")["attributes"]
            return attributes if attributes.pop("checksum") == digest_of(attributes) else None
        except (ValueError, KeyError, TypeError, AttributeError):
            return None

    def declare(self, spec: ArraySpec) -> None:
        """Creates, enlarges or mends an array. Unlike zarr's own calls, it never deletes chunks."""
        self._put_metadata(spec.path, spec.metadata())

    def array(self, path: str) -> "zarr.Array[Any]":
        content = self.get(f"{path}/zarr.json")
        try:
            return zarr.Array.from_dict(StorePath(self._store, path), json.loads(content or b""))
        except Exception as error:
            raise self.damage(f"the array {path}") from error

    def read(self, array: "zarr.Array[Any]", selection: Any = ...) -> np.ndarray:
        with self.access("read"):
            try:
                return np.asarray(_fresh(lambda: array[selection]))
            except (ValueError, RuntimeError, IndexError) as error:
                raise self.damage(f"a chunk of {array.path}") from error

    def write(self, array: "zarr.Array[Any]", selection: Any, values: np.ndarray) -> None:
        with self.access("write to"):
            array[selection] = values

    def write_whole(self, path: str, dimensions: tuple[str, ...], values: np.ndarray) -> None:
        self.declare(ArraySpec.whole(path, dimensions, values))
        if values.size:
            self.write(self.array(path), ..., values)
