"""Watches a cluster from the driver, so that no wait is endless.

`worker_failures` tells how this fits with the other ways in which a run survives its workers.
"""

import asyncio
import importlib.metadata
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from distributed import Client

from bagwood_cluster import versions
from bagwood_cluster.dask.internals import call_scheduler, in_background
from bagwood_cluster.dask.plugin import MonitorPlugin
from bagwood_cluster.errors import ClusterError

SLOWEST_TRANSFER = 2e6
"""Sending a shared value at this many bytes a second is not yet a stall."""
LEAVE_SECONDS = 2.0
VERSION_SECONDS = 2.0
UNKNOWN_TASK_SECONDS = 0.5


@dataclass(frozen=True)
class WorkerStatus:
    """What the scheduler last said of one worker."""

    address: str
    threads: int
    memory: int | None
    silence: float
    """The seconds since its last heartbeat."""
    paused: bool
    executing: bool
    involved: bool
    """Whether it holds tasks or results of this runner."""


def keeps_dying(task: str) -> ClusterError:
    """Return the error for a task under which one worker after another dies."""
    return ClusterError(
        f"{task} keeps losing its worker, most likely because it does not fit in the worker's "
        "memory. Give each worker more memory or fewer threads (or a longer lifetime), or make "
        "the task smaller; BAGWOOD_DASK_LOG=1 shows Dask's log."
    )


@dataclass
class ClusterMonitor:
    """Asks the scheduler about the workers, once a second, and acts on what it hears.

    It checks each new worker's version, takes tasks from workers that are stuck, and raises a
    `ClusterError` if the cluster cannot go on. `DaskRunner` describes the arguments.
    """

    client: Client
    run_id: str
    stall_timeout: float
    on_notice: Callable[[str], None]
    check_cluster: Callable[[], Iterable[str]]

    def __post_init__(self) -> None:
        self.interval = min(1.0, self.stall_timeout / 10)
        self.workers: list[WorkerStatus] = []
        self.adaptive = False
        """Whether something adds workers when the scheduler has a backlog."""
        self.lost: set[str] = set()
        """The workers that have left, or whose tasks were given to others for their silence."""
        self._durations: dict[str, float] = {}
        self._address = self.client.scheduler.address if self.client.scheduler else "its address"
        # A busy worker's heartbeats come seconds apart, and further in a large cluster.
        self._longest_silence = min(60.0, self.stall_timeout / 2)
        self._scheduler_checked = False
        self._versions: dict[str, Future[Any]] = {}
        self._suspects: set[str] = set()
        self._depth = self._most_workers = 0
        self._work = self._checked = 0.0
        self.progressed()

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Keep `MonitorPlugin` in the scheduler, as the other methods need. This may be nested."""
        self._depth += 1
        joining, client = None, self.client
        try:
            if self._depth == 1:
                self._check_scheduler_version()
                join = MonitorPlugin.join, self.run_id, client.id
                self._answer(joining := in_background(client, client.run_on_scheduler, *join))
            yield
        finally:
            self._depth -= 1
            if joining:
                # If this is not heard, the scheduler tidies up when the client goes.
                with suppress(ClusterError):
                    wait([in_background(client, self._leave, joining)], LEAVE_SECONDS)

    def progressed(self) -> None:
        """Start the wait for a stall afresh."""
        self._idle = 0.0
        self._departures = 0
        self._said_waiting = False

    def task_seconds(self, name: str) -> float:
        """Return how long the scheduler expects a task of that name to take."""
        seconds = self._durations.get(name, -1)
        return UNKNOWN_TASK_SECONDS if seconds < 0 else seconds

    def lost_scheduler(self) -> ClusterError:
        """Return the error for a scheduler that does not answer."""
        return ClusterError(
            f"Lost the scheduler at {self._address}. Check that it is running and can be reached, "
            "then run the same job again."
        )

    def check(self, bytes_to_send: int = 0) -> None:
        """Look at the cluster if it is time to, and raise if it cannot go on. Call this often."""
        elapsed = time.monotonic() - self._checked
        if elapsed < self.interval:
            return
        for line in self.check_cluster():
            self.on_notice(line)
        work = self._work
        self.refresh()
        self._reassign_stuck_tasks()
        heard = [worker for worker in self.workers if worker.silence < self._longest_silence]
        if work != self._work or any(worker.executing for worker in heard):
            self._idle = 0.0
        else:
            # Time for which the driver itself was suspended or busy does not count.
            self._idle += min(elapsed, 2 * self.interval)
        if self._departures > 10 + 3 * self._most_workers:
            raise keeps_dying("A task")
        if not self.workers and self._idle > 3 and not self._said_waiting:
            self._said_waiting = True
            self.on_notice(f"Waiting for a worker, for up to {self.stall_timeout:g} s.")
        sending = bytes_to_send / SLOWEST_TRANSFER if any(not w.paused for w in heard) else 0
        if self._idle > self.stall_timeout + sending:
            raise self._stalled(heard)

    def refresh(self) -> None:
        """Bring `workers` up to date, report those that left, and ask new ones their version."""
        status = self._ask("bagwood_status")
        self._checked = time.monotonic()
        self._work = status["work"]
        self.adaptive, self._durations = status["adaptive"], status["durations"]
        self.workers = [WorkerStatus(**fields) for fields in status["workers"]]
        self._most_workers = max(self._most_workers, len(self.workers))
        present = {worker.address for worker in self.workers}
        self.check_versions(timeout=0)
        if gone := self._versions.keys() - present:
            self._departures += len(gone)
            self.lost |= gone
            self.on_notice(f"{len(gone)} worker(s) left; {len(present)} remain.")
        for address in gone:
            self._versions.pop(address).cancel()
        for address in present - self._versions.keys():
            self._versions[address] = in_background(self.client, self._version_on, address)

    def check_versions(self, timeout: float = VERSION_SECONDS) -> None:
        """Raise if a worker that answers within `timeout` has another version of Bagwood."""
        wait(self._versions.values(), timeout)
        for address, answer in self._versions.items():
            # A worker that could not be asked is checked by its first task.
            if answer.done() and not answer.cancelled() and not answer.exception():
                versions.check_version(
                    f"The worker at {address}", answer.result(), versions.VERSION
                )

    def _reassign_stuck_tasks(self) -> None:
        """Give the tasks of frozen and paused workers to the others, if any of those is healthy."""
        silent = {w.address for w in self.workers if w.silence > self._longest_silence}
        paused = {w.address for w in self.workers if w.paused} - silent
        # Seen twice, because all workers look silent just after the scheduler was held up.
        stuck = self._suspects & (silent | paused) & {w.address for w in self.workers if w.involved}
        self._suspects = silent | paused
        healthy = (w.silence < self._longest_silence / 2 and not w.paused for w in self.workers)
        if stuck and any(healthy):
            for address in sorted(stuck & silent - self.lost):
                self.lost.add(address)
                self.on_notice(f"The worker at {address} is silent; others take over its work.")
            self._ask("bagwood_reassign", silent=[*stuck & silent], paused=[*stuck & paused])

    def _stalled(self, heard: list[WorkerStatus]) -> ClusterError:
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

    def _ask(self, handler: str, **arguments: Any) -> Any:
        """Call a handler of `MonitorPlugin`, and return its answer."""
        client = self.client
        answer = in_background(
            client, call_scheduler, client, handler, run=self.run_id, **arguments
        )
        try:
            return self._answer(answer)
        finally:
            answer.cancel()

    def _answer(self, answer: Future[Any]) -> Any:
        """Wait for an answer from the scheduler, for no longer than the stall timeout."""
        try:
            for _ in range(round(self.stall_timeout / self.interval)):
                if self.client.status != "running":
                    break
                if wait([answer], self.interval).done:
                    return answer.result()
        except OSError as error:
            raise self.lost_scheduler() from error
        raise self.lost_scheduler()

    async def _leave(self, joining: Future[None]) -> None:
        await asyncio.wrap_future(joining)  # An interrupted runner must not leave before it joins.
        await call_scheduler(self.client, "bagwood_leave", run=self.run_id)

    def _check_scheduler_version(self) -> None:
        if not self._scheduler_checked:
            found = self._answer(in_background(self.client, self._version_on, None))
            versions.check_version(f"The scheduler at {self._address}", found, versions.VERSION)
            self._scheduler_checked = True

    async def _version_on(self, worker: str | None) -> str | None:
        """Ask for the version of Bagwood on a worker, or on the scheduler if `worker` is None."""
        question = importlib.metadata.version, versions.PACKAGE
        with suppress(ModuleNotFoundError):
            if worker is None:
                return await self.client.run_on_scheduler(*question)
            return (await self.client.run(*question, workers=[worker]))[worker]
        return None
