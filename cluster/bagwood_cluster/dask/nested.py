"""For a run that starts inside a Dask task, or on data that a cluster holds."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from distributed import Client, futures_of, get_worker, rejoin, secede
from distributed.client import _current_client
from distributed.threadpoolexecutor import thread_state

from bagwood_cluster.connection import CLOSE_SECONDS
from bagwood_cluster.dask.runner import scheduler_id


class SchedulerAddress(str):
    """Also says which scheduler it is, since its workers may know it by another address."""

    scheduler: str | None = None


class _WorkersClient(Client):
    async def _reconnect(self) -> None:
        """A worker ends with its scheduler, so trying again would only fill its log."""
        await self._close()


def address_of(client: Client) -> SchedulerAddress | None:
    """None if no other process could connect to it."""
    if not client.scheduler or client.scheduler.address.startswith("inproc:"):
        return None
    address = SchedulerAddress(client.scheduler.address)
    address.scheduler = scheduler_id(client)
    return address


@contextmanager
def thread_given_up() -> Iterator[None]:
    """In a task, lets the worker run another meanwhile. The run's own tasks may need the thread."""
    with ExitStack() as stack:
        if getattr(thread_state, "proceed", False):  # False if it has been given up already.
            secede()
            stack.callback(rejoin)
        yield


@contextmanager
def workers_client(address: str) -> Iterator[Client | None]:
    """In a task of that scheduler, a client with the worker's own route and certificate.

    Dask's `get_client` would stay open for good, as the worker's default client.
    """
    try:
        worker = get_worker()
    except ValueError:
        yield None
        return
    own = worker.scheduler.address
    client = _WorkersClient(own, security=worker.security, name="worker", set_as_default=False)
    try:
        named = scheduler_id(client) == getattr(address, "scheduler", "")
        yield client if named or own.endswith(f"://{address.rpartition('://')[2]}") else None
    finally:
        with suppress(OSError):
            client.close(timeout=CLOSE_SECONDS)


def client_holding(collections: Iterable[Any]) -> Client | None:
    return next((future.client for future in futures_of(list(collections)) if future.client), None)


@contextmanager
def computing_with(client: Client) -> Iterator[None]:
    """For this thread alone. `Client.as_current` also changes every thread's configuration."""
    token = _current_client.set(client)
    try:
        yield
    finally:
        _current_client.reset(token)
