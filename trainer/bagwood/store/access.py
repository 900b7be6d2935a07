"""How a task reaches the driver's store, if it can."""

from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from bagwood.errors import BagwoodError

if TYPE_CHECKING:
    from bagwood.store.stored import StoredRun


@dataclass(frozen=True)
class Ticket:
    """Plain text, since a worker may lack even the library that opens this kind of store."""

    url: str
    lease: str
    """The key of the driver's lease file."""

    def redeem(self) -> "StoredRun | None":
        """None on a worker that does not see the store, and once another driver has taken over."""
        run = _opened(self)
        try:
            return run if run and run.location.get(self.lease) else None
        except BagwoodError:  # S3 may answer for a missing key with a refusal.
            return None


@lru_cache(maxsize=4)
def _opened(ticket: Ticket) -> "StoredRun | None":
    from bagwood.store.stored import open_run  # A fit with no store does not pay to import zarr.

    try:
        return open_run(ticket.url)
    except BagwoodError:
        return None
