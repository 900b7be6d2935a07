"""Watches a cluster from the driver, and turns every endless wait into a message."""

import asyncio
import importlib.metadata
import time
from collections.abc import Callable, Coroutine, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from distributed import Client

from bagwood_cluster.dask import plugin as survey
from bagwood_cluster.dask.packed import mismatch
from bagwood_cluster.errors import ClusterError

T = TypeVar("T")

SLOWEST_TRANSFER = 2e6
"""Bytes a second. Sending a shared value at this rate is not yet a stall."""
LEAVE_SECONDS = 2.0
UNKNOWN_TASK_SECONDS = 0.5


def in_background(client: Client, coroutine: Coroutine[Any, Any, T]) -> Future[T]:
    """Runs on the client's loop, since a blocking call to a frozen peer would never return."""
    loop = client.loop and client.loop.asyncio_loop  # type: ignore[attr-defined]
    if not loop or not loop.is_running():
        coroutine.close()
        raise ClusterError("The Dask client is closed. Connect again, and run the same job.")
    return asyncio.run_coroutine_threadsafe(coroutine, loop)


@dataclass(frozen=True)
class Worker:
    address: str
    threads: int
    memory: int | None
    silence: float
    """Seconds since its last heartbeat."""
    paused: bool
    executing: bool
    involved: bool
    """Whether it holds tasks or results of this runner."""


class Health:
    def __init__(
        self,
        client: Client,
        token: str,
        package: str,
        stall_timeout: float,
        on_notice: Callable[[str], None],
        check_cluster: Callable[[], Iterable[str]] = tuple,
    ) -> None:
        self.client = client
        self.token = token
        self.package = package
        self.version = importlib.metadata.version(package)
        self.stall_timeout = stall_timeout
        self.on_notice = on_notice
        self.interval = min(1.0, stall_timeout / 10)
        self.workers: list[Worker] = []
        self.adaptive = False
        """Whether something adds workers when the scheduler has a backlog."""
        self._durations: dict[str, float] = {}
        self._check_cluster = check_cluster
        self._address = client.scheduler.address if client.scheduler else "its address"
        # A busy worker's heartbeats come seconds apart, and further in a large cluster.
        self._longest_silence = min(60.0, stall_timeout / 2)
        self._depth = 0
        self._scheduler_checked = False
        self._versions: dict[str, Future[Any]] = {}
        self._suspects: set[str] = set()
        self._most_workers = 0
        self._work = 0.0
        self._checked = 0.0
        self.progressed()

    @contextmanager
    def watching(self) -> Iterator[None]:
        """The scheduler answers our questions only in here. It may be entered again."""
        self._depth += 1
        joining = None
        try:
            if self._depth == 1:
                self._check_scheduler()
                joining = in_background(self.client, self._join())
                self._ask(self._after(joining))
            yield
        finally:
            self._depth -= 1
            if joining:
                # If this is not heard, the scheduler tidies up when the client goes.
                with suppress(ClusterError):
                    wait([in_background(self.client, self._leave(joining))], LEAVE_SECONDS)

    def progressed(self) -> None:
        self._idle = 0.0
        self._departures = 0
        self._said_waiting = False

    def task_seconds(self, name: str) -> float:
        """What the scheduler expects of a task."""
        seconds = self._durations.get(name, -1)
        return UNKNOWN_TASK_SECONDS if seconds < 0 else seconds

    def lost_scheduler(self) -> ClusterError:
        return ClusterError(
            f"Lost the scheduler at {self._address}. Check that it is running and can be reached, "
            "then run the same job again."
        )

    def check(self, bytes_to_send: int = 0) -> None:
        """Call this often. Raises if the cluster cannot go on."""
        elapsed = time.monotonic() - self._checked
        if elapsed < self.interval:
            return
        for line in self._check_cluster():
            self.on_notice(line)
        work = self._work
        self.refresh()
        self._relieve()
        heard = [worker for worker in self.workers if worker.silence < self._longest_silence]
        if work != self._work or any(worker.executing for worker in heard):
            self._idle = 0.0
        else:
            # Time for which the driver itself was suspended or busy does not count.
            self._idle += min(elapsed, 2 * self.interval)
        if self._departures > 10 + 3 * self._most_workers:
            raise self.keeps_dying("A task")
        if not self.workers and self._idle > 3 and not self._said_waiting:
            self._said_waiting = True
            self.on_notice(f"Waiting for a worker, for up to {self.stall_timeout:g} s.")
        sending = bytes_to_send / SLOWEST_TRANSFER if any(not w.paused for w in heard) else 0
        if self._idle > self.stall_timeout + sending:
            raise self._stall(heard)

    def refresh(self) -> None:
        report = self._ask(self._call("bagwood_survey"))
        self._checked = time.monotonic()
        self._work = report["work"]
        self.adaptive, self._durations = report["adaptive"], report["durations"]
        self.workers = [Worker(**fields) for fields in report["workers"]]
        self._most_workers = max(self._most_workers, len(self.workers))
        present = {worker.address for worker in self.workers}
        self.check_versions()
        if gone := self._versions.keys() - present:
            self._departures += len(gone)
            self.on_notice(f"{len(gone)} worker(s) left; {len(present)} remain.")
        for address in gone:
            self._versions.pop(address).cancel()
        for address in present - self._versions.keys():
            self._versions[address] = in_background(self.client, self._worker_version(address))

    def check_versions(self, timeout: float = 0.0) -> None:
        wait(self._versions.values(), timeout)
        for address, answer in self._versions.items():
            # A worker that could not be asked is checked by its first task.
            answered = answer.done() and not answer.cancelled() and not answer.exception()
            if answered and (found := answer.result()) != self.version:
                raise mismatch(f"The worker at {address}", self.package, found, self.version)

    def keeps_dying(self, task: str) -> ClusterError:
        return ClusterError(
            f"{task} keeps losing its worker, most likely because it does not fit in the worker's "
            "memory. Give each worker more memory or fewer threads (or a longer lifetime), or make "
            "the task smaller; BAGWOOD_DASK_LOG=1 shows Dask's log."
        )

    def _relieve(self) -> None:
        silent = {w.address for w in self.workers if w.silence > self._longest_silence}
        paused = {w.address for w in self.workers if w.paused} - silent
        # Seen twice, because all workers look silent just after the scheduler was held up.
        stuck = self._suspects & (silent | paused) & {w.address for w in self.workers if w.involved}
        self._suspects = silent | paused
        if stuck and any(
            worker.silence < self._longest_silence / 2 and not worker.paused
            for worker in self.workers
        ):
            for address in sorted(stuck & silent):
                self.on_notice(f"The worker at {address} is silent; others take over its work.")
            relief = self._call(
                "bagwood_relieve", silent=[*stuck & silent], paused=[*stuck & paused]
            )
            self._ask(relief)

    def _stall(self, heard: list[Worker]) -> ClusterError:
        if not self.workers and self._most_workers:
            cause = "every worker has left. See their logs (too little memory?) and start new ones"
        elif not self.workers:
            cause = f"the cluster has no workers. Start some for the scheduler at {self._address}"
        elif not heard:
            cause = "the workers are frozen or cut off. Check the network, or restart them"
        elif all(worker.paused for worker in heard):
            cause = "the workers have paused for lack of memory. Give each more, or fewer threads"
        else:
            cause = "the workers are stalled. Check that they can reach each other, or restart them"
        return ClusterError(
            f"No progress for {self.stall_timeout:g} s: {cause}, then run the same job again "
            "(BAGWOOD_PATIENCE sets the seconds to wait)."
        )

    def _ask(self, question: Coroutine[Any, Any, T]) -> T:
        answer = in_background(self.client, question)
        try:
            for _ in range(round(self.stall_timeout / self.interval)):
                if self.client.status != "running":
                    break
                if wait([answer], self.interval).done:
                    return answer.result()
        except OSError as error:
            raise self.lost_scheduler() from error
        finally:
            answer.cancel()
        raise self.lost_scheduler()

    async def _call(self, handler: str, **arguments: Any) -> Any:
        if self.client.scheduler is None:
            raise self.lost_scheduler()
        return await getattr(self.client.scheduler, handler)(token=self.token, **arguments)

    def _check_scheduler(self) -> None:
        if not self._scheduler_checked:
            if (found := self._ask(self._scheduler_version())) != self.version:
                where = f"The scheduler at {self._address}"
                raise mismatch(where, self.package, found, self.version)
            self._scheduler_checked = True

    async def _join(self) -> None:
        if self.client.scheduler is None:
            raise self.lost_scheduler()
        await self.client.run_on_scheduler(survey.join, self.token, self.client.id)

    async def _leave(self, joining: Future[None]) -> None:
        await self._after(joining)  # An interrupted runner must not leave before it has joined.
        await self._call("bagwood_leave")

    @staticmethod
    async def _after(future: Future[None]) -> None:
        await asyncio.shield(asyncio.wrap_future(future))

    async def _scheduler_version(self) -> str | None:
        try:
            return await self.client.run_on_scheduler(importlib.metadata.version, self.package)
        except ModuleNotFoundError:
            return None

    async def _worker_version(self, address: str) -> str | None:
        try:
            found = await self.client.run(
                importlib.metadata.version, self.package, workers=[address]
            )
        except ModuleNotFoundError:
            return None
        return found[address]
