"""Chooses the Dask client for a run that is given one, or that starts inside a Dask task."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

from distributed import Client, get_worker

from bagwood_cluster.connect import connect
from bagwood_cluster.connection import Connection, closed_after
from bagwood_cluster.dask import internals


class SchedulerAddress(str):
    """An address that also identifies its scheduler, which workers may know by another address."""

    scheduler: str | None = None


def address_of(client: Client) -> SchedulerAddress | None:
    """Return the address of a client's scheduler, or None if no other process could reach it."""
    if not client.scheduler or client.scheduler.address.startswith("inproc:"):
        return None
    address = SchedulerAddress(client.scheduler.address)
    address.scheduler = internals.scheduler_id(client)
    return address


@contextmanager
def connection_to(cluster: Client | str, preload: Sequence[str]) -> Iterator[Connection]:
    """Like `connect`, but this also takes a client, and reaches a task's own scheduler."""
    with _task_client(cluster) if isinstance(cluster, str) else nullcontext(cluster) as client:
        if client:
            yield Connection(client, None)
            return
    with connect(str(cluster), preload=preload) as connection:
        yield connection


@contextmanager
def _task_client(address: str) -> Iterator[Client | None]:
    """In a task of the scheduler at `address`, give a client with the worker's route and keys.

    Anywhere else, give None. Dask's `get_client` would stay open as the worker's default client.
    """
    try:
        worker = get_worker()
    except ValueError:
        yield None
        return
    own = worker.scheduler.address
    options = {"security": worker.security, "name": "worker", "set_as_default": False}
    with closed_after(internals.NonReconnectingClient(own, **options)) as client:
        named = internals.scheduler_id(client) == getattr(address, "scheduler", "")
        yield client if named or own.endswith(f"://{address.rpartition('://')[2]}") else None
