"""Results that are too large for one worker together, so that a task reads them one by one.

The task starts only when they all exist, and it never waits for one to be computed. If one has
gone with its worker, the task fails, and the runner submits it again to follow that part.
"""

import pickle
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from distributed import get_worker

from bagwood_cluster.dask.internals import fetch_from_peers, in_background
from bagwood_cluster.dask.packed import PackedValue, pack
from bagwood_cluster.errors import ClusterError

FETCH_SECONDS = 300


class PartLostError(ClusterError):
    """A task could not fetch one of its `RemoteParts`."""


@dataclass(frozen=True)
class RemoteParts:
    """Results that other workers hold. Iterating over this, in a task, fetches each in turn."""

    keys: Sequence[Any]

    def __iter__(self) -> Iterator[Any]:
        worker = get_worker()
        for key in self.keys:
            try:
                part = in_background(worker, fetch_from_peers, worker, key, FETCH_SECONDS).result()
            except (OSError, KeyError) as error:
                raise PartLostError(
                    "The workers keep losing parts of the table, or cannot reach each other. "
                    "See their logs, and give them more memory."
                ) from error
            yield part.unpack()


def list_parts(pickled_keys: bytes, *confirmations: bool) -> PackedValue:
    """Return `RemoteParts`, as the task that waits until every part exists."""
    return pack(RemoteParts(pickle.loads(pickled_keys)))
