"""Encodes and decodes the chunks of a block, exactly as zarr would.

A call through zarr takes about a millisecond, and a block has over a dozen chunks. That is more
than a small tree takes to grow.
"""

import google_crc32c
import numpy as np
from numcodecs import Zstd

from bagwood.store.location import ArraySpec, RunLocation

_CRC_BYTES = 4


def encoded(spec: ArraySpec, block: int, values: np.ndarray) -> dict[str, bytes]:
    """The files that hold `values`, which start at the block's first tree and first column."""
    files, width = {}, spec.chunks[1]
    for column in range(-(-values.shape[1] // width)):
        part = values[:, column * width : (column + 1) * width]
        stored = np.full(_stored_shape(spec), spec.fill, _stored_dtype(spec))
        chunk = stored.T if spec.transposed else stored
        np.copyto(chunk[: len(part), : part.shape[1]], part, casting="equiv")
        packed = bytes(Zstd(spec.level).encode(stored))
        files[_key(spec, block, column)] = packed + _crc(packed)
    return files


def read(location: RunLocation, spec: ArraySpec, block: int, columns: range) -> np.ndarray:
    """Some `columns` of a block, of which the first starts a chunk. A missing chunk is all fill."""
    width = spec.chunks[1]
    values = np.empty((spec.chunks[0], len(columns), *spec.chunks[2:]), spec.dtype)
    keys = [_key(spec, block, first // width) for first in columns[::width]]
    for first, content in zip(range(0, len(columns), width), location.get_all(keys), strict=True):
        part = values[:, first : first + width]
        try:
            part[...] = (
                spec.fill if content is None else _decoded(spec, content)[:, : part.shape[1]]
            )
        except (ValueError, RuntimeError) as error:
            raise location.damage(f"a chunk of {spec.path}") from error
    return values


def _decoded(spec: ArraySpec, content: bytes) -> np.ndarray:
    packed = content[:-_CRC_BYTES]
    if _crc(packed) != content[-_CRC_BYTES:]:
        raise ValueError("its checksum does not match")
    stored = np.frombuffer(Zstd().decode(packed), _stored_dtype(spec)).reshape(_stored_shape(spec))
    return stored.T if spec.transposed else stored


def _crc(packed: bytes) -> bytes:
    return int(google_crc32c.value(packed)).to_bytes(_CRC_BYTES, "little")


def _key(spec: ArraySpec, block: int, column: int) -> str:
    return f"{spec.path}/c/{block}/{column}" + "/0" * (len(spec.chunks) - 2)


def _stored_shape(spec: ArraySpec) -> tuple[int, ...]:
    return spec.chunks[::-1] if spec.transposed else spec.chunks


def _stored_dtype(spec: ArraySpec) -> np.dtype:
    return np.dtype(spec.dtype).newbyteorder("<")
