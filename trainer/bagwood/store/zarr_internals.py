"""The one module that uses zarr's private names. tests/store/test_zarr_internals.py checks them.

zarr has no public way to read or write a single key from synchronous code, or to use a store
without creating its folder.
"""

from zarr.abc.store import Store
from zarr.core.buffer import cpu
from zarr.core.sync import sync


def read_key(store: Store, key: str) -> bytes | None:
    content = sync(store.get(key, cpu.buffer_prototype))
    return None if content is None else content.to_bytes()


def write_key(store: Store, key: str, content: bytes) -> None:
    sync(store.set(key, cpu.Buffer.from_bytes(content)))


def skip_opening(store: Store) -> None:
    """Opening a store would create its folder, even to read from it."""
    store._is_open = True
