"""Where a run is kept: a folder or a bucket, as zarr nodes and as plain files."""

import errno
import json
import os
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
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
from bagwood.store.zarr_internals import read_keys, skip_opening, write_keys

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
    transposed: bool = False
    """Whether the first axis runs fastest within a chunk."""

    @property
    def level(self) -> int:
        """Of zstd. Votes are many, and gain little from more effort."""
        return 1 if self.dimensions == ("tree", "sample") else 3

    def describes(self, array: "zarr.Array[Any]") -> bool:
        """Whether the array's chunks are as this says. Its length may differ."""
        return (
            (array.shape[1:], array.chunks, array.dtype)
            == (self.shape[1:], self.chunks, self.dtype)
            and np.array_equal(array.fill_value, self.fill, equal_nan=True)
            and array.filters == self._filters
            and list(map(type, array.compressors)) == [ZstdCodec, Crc32cCodec]
        )

    @property
    def _filters(self) -> tuple[TransposeCodec, ...]:
        return (TransposeCodec(order=(1, 0)),) if self.transposed else ()

    def metadata(self) -> bytes:
        files: dict[str, Any] = {}
        zarr.create_array(
            MemoryStore(files),
            shape=self.shape,
            chunks=tuple(max(1, size) for size in self.chunks),
            dtype=self.dtype,
            fill_value=self.fill,
            dimension_names=self.dimensions,
            filters=self._filters,
            compressors=(ZstdCodec(level=self.level), Crc32cCodec()),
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
    return [
        os.path.join(parent, name).replace(os.sep, "/")
        for parent, _, names in walk
        for name in names
    ]


def _read_file(path: str) -> bytes | None:
    def read() -> bytes:
        with open(path, "rb", buffering=0) as file:  # A `Path` and a buffer would double the time.
            return file.read()

    with suppress(FileNotFoundError, IsADirectoryError, NotADirectoryError):
        return _fresh(read)
    return None


def _replace_file(path: str, content: bytes) -> None:
    """Names the unfinished file as zarr does, so that one search finds what either has left."""
    partial = f"{os.path.splitext(path)[0]}.{uuid.uuid4().hex}.partial"
    os.makedirs(os.path.dirname(path), exist_ok=True)
    try:
        with open(partial, "wb") as file:
            file.write(content)
        os.replace(partial, path)
    except OSError:
        with suppress(OSError):
            os.remove(partial)
        raise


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
        return self.get_all([key])[0]

    def get_all(self, keys: Sequence[str]) -> list[bytes | None]:
        """A folder is read directly, which takes a tenth of the time of zarr's event loop."""
        with self.access("read"):
            if self._remote:
                return read_keys(self._store, keys)
            return [_read_file(f"{self.root}/{key}") for key in keys]

    def put(self, key: str, content: bytes) -> None:
        """Replaces the file whole, or not at all."""
        self.put_all({key: content})

    def put_all(self, files: Mapping[str, bytes]) -> None:
        """Replaces each of the files, in any order."""
        with self.access("write to"):
            if self._remote:
                write_keys(self._store, files)
            else:
                for key, content in files.items():
                    _replace_file(f"{self.root}/{key}", content)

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

    def read(self, array: "zarr.Array[Any]") -> np.ndarray:
        with self.access("read"):
            try:
                return np.asarray(_fresh(lambda: array[...]))
            except (ValueError, RuntimeError, IndexError) as error:
                raise self.damage(f"a chunk of {array.path}") from error

    def write_whole(self, path: str, dimensions: tuple[str, ...], values: np.ndarray) -> None:
        self.declare(ArraySpec.whole(path, dimensions, values))
        if values.size:
            with self.access("write to"):
                self.array(path)[...] = values
