"""How a task reaches the driver's store, if it can."""

import threading
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from bagwood.errors import BagwoodError

if TYPE_CHECKING:
    from bagwood.store.stored import StoredRun

_OPENING = threading.Lock()


@dataclass(frozen=True)
class StoreAccess:
    """A run's address, as text, since a worker may lack the library that opens such a store."""

    url: str
    lease: str
    """The key of the driver's lease file."""
    capacity: int
    """The trees that the arrays have room for. A worker opens the run again when it changes."""

    def open(self) -> "StoredRun | None":
        """Gives None if this worker cannot see the store, or another driver has taken over."""
        with _OPENING:  # Many threads may ask at once, and one opening serves them all.
            run = _opened(self)
        try:
            return run if run and run.location.get(self.lease) else None
        except BagwoodError:  # S3 may answer for a missing key with a refusal.
            return None


@lru_cache(maxsize=4)
def _opened(access: StoreAccess) -> "StoredRun | None":
    from bagwood.store.stored import open_run  # A fit with no store does not pay to import zarr.

    try:
        return open_run(access.url)
    except BagwoodError:
        return None
