"""The one module that uses zarr's private names. tests/store/test_zarr_internals.py checks them.

zarr has no public way to read or write single keys from synchronous code, or to use a store
without creating its folder.
"""

from collections.abc import Mapping, Sequence

from zarr.abc.store import Store
from zarr.core.buffer import cpu
from zarr.core.common import concurrent_map
from zarr.core.sync import sync

_AT_ONCE = 10


def read_keys(store: Store, keys: Sequence[str]) -> list[bytes | None]:
    found = sync(concurrent_map([(key, cpu.buffer_prototype) for key in keys], store.get, _AT_ONCE))
    return [None if content is None else content.to_bytes() for content in found]


def write_keys(store: Store, files: Mapping[str, bytes]) -> None:
    pairs = [(key, cpu.Buffer.from_bytes(content)) for key, content in files.items()]
    sync(concurrent_map(pairs, store.set, _AT_ONCE))


def skip_opening(store: Store) -> None:
    """Opening a store would create its folder, even to read from it."""
    store._is_open = True
