"""Finished results that are too large for one worker together, which a task reads one by one.

The task starts only when they all exist, and it never waits for one to be computed. If one has
gone with its worker, the task fails, and the runner submits it again behind that piece.
"""

import asyncio
import pickle
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from distributed import Worker, get_worker
from distributed.utils_comm import gather_from_workers

from bagwood_cluster.dask.packed import Parcel
from bagwood_cluster.errors import ClusterError

FETCH_SECONDS = 300


class PieceLost(ClusterError):
    pass


@dataclass(frozen=True)
class Pieces:
    keys: Sequence[Any]

    def __iter__(self) -> Iterator[Any]:
        worker = get_worker()
        loop = worker.loop.asyncio_loop  # type: ignore[attr-defined]
        for key in self.keys:
            fetch = asyncio.wait_for(_fetch(worker, key), FETCH_SECONDS)
            try:
                parcel = asyncio.run_coroutine_threadsafe(fetch, loop).result()
            except (OSError, KeyError) as error:
                raise PieceLost(
                    "The workers keep losing parts of the table, or cannot reach each other. "
                    "See their logs, and give them more memory."
                ) from error
            yield parcel.open()


async def _fetch(worker: Worker, key: Any) -> Parcel:
    holders = await worker.scheduler.who_has(keys=[key])
    data: Any = (await gather_from_workers(holders, worker.rpc))[0]
    return data[key]


def found(piece: Parcel) -> bytes:
    return pickle.dumps(None)


def listing(shared: object, keys: Sequence[Any], parts: object) -> Pieces:
    return Pieces(keys)
