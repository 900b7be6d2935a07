"""Notices SLURM jobs whose worker never joins. Dask would count them as on their way for ever."""

import asyncio
import os
import subprocess
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from bagwood_cluster.errors import ClusterError

MOST_FAILURES = 3
"""This many failed jobs in a row end the run. One may be its node's fault, but not several."""
_ENDED = {
    *("BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL"),
    *("OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"),
}


class JobWatcher:
    """Replaces each job that ends or runs too long without giving a worker, up to a limit."""

    def __init__(self, cluster: Any, logs: Path, start_seconds: float) -> None:
        self._cluster, self._logs, self._start_seconds = cluster, logs, start_seconds
        self._joined: set[str] = set()
        self._failed: set[str] = set()
        self._submitted: dict[str, float] = {}
        self._started: dict[str, float] = {}
        self._failures: list[str] = []
        """The failures since a worker last joined or left."""
        self._news: deque[str] = deque()
        self._fatal_error = ""

    def check(self) -> Iterator[str]:
        """Yield news, or raise. The driver's thread calls this; all else runs on the loop."""
        while self._news:
            yield self._news.popleft()
        if message := self._fatal_error:
            raise ClusterError(message)

    async def start(self) -> None:
        self._task = asyncio.create_task(self._watch())

    async def stop(self) -> None:
        self._task.cancel()

    def left(self, name: str) -> None:
        """Note that a worker has left, which shows that its job did start."""
        if job := self._cluster.workers.get(name):
            self._joined.add(job.job_id)
        self._failures.clear()

    async def _watch(self) -> None:
        cluster, asked = self._cluster, 0.0
        while True:
            names = {worker.name for worker in cluster.scheduler.workers.values()}
            present = {job.job_id for name, job in cluster.workers.items() if name in names}
            if present - self._joined:
                self._joined |= present
                self._failures.clear()
            jobs = {job.job_id for job in cluster.workers.values() if job.job_id}
            awaited, now = jobs - self._joined - self._failed, time.monotonic()
            # Everyone shares the controller, so it is asked less often as a wait grows long.
            ages = [now - self._submitted.setdefault(job, now) for job in awaited]
            if awaited and now - asked > min(30, *(age / 4 for age in ages)):
                asked = now
                with suppress(OSError, subprocess.SubprocessError):  # It may answer next time.
                    states = await asyncio.to_thread(_states, awaited)
                    # Meanwhile, Dask may have cancelled some that it no longer needs.
                    for job in list(cluster.workers.values()):
                        if job.job_id in awaited and self._fails(job.job_id, states):
                            await job.close()
            self._replace_or_give_up(awaited - self._failed)
            await asyncio.sleep(1)

    def _fails(self, job: str, states: dict[str, str]) -> bool:
        state = states.get(job)
        if state != "RUNNING":
            self._started.pop(job, None)
        now = time.monotonic()
        if state is None or state in _ENDED:
            fault = f"ended{f' ({state})' if state else ''} before its worker joined"
        elif state == "RUNNING" and now - self._started.setdefault(job, now) > self._start_seconds:
            fault = f"has run for {self._start_seconds:g} s (`start_seconds`) without joining"
        else:
            return False
        self._failed.add(job)
        self._failures.append(f"SLURM job {job} {fault}. {self._about_log(job)}")
        self._news.append(self._failures[-1])
        return True

    def _replace_or_give_up(self, awaited: set[str]) -> None:
        cluster, self._fatal_error = self._cluster, ""
        if len(self._failures) < MOST_FAILURES:
            for name, job in list(cluster.workers.items()):
                if job.job_id in self._failed:
                    cluster.replace_job(name)
        elif not (cluster.scheduler.workers or awaited & self._started.keys()):
            self._fatal_error = (
                f"{len(self._failures)} jobs in a row gave no worker. {self._failures[-1]} Check "
                "`python`, `prologue` and `interface` in the cluster file, then run the same job."
            )

    def _about_log(self, job: str) -> str:
        log = self._logs / f"bagwood-{job}.log"
        try:
            last = log.read_text(errors="replace").strip().rpartition("\n")[2][-300:]
        except OSError:
            return f"It left no log at {log}; the nodes must be able to write to `shared_folder`."
        return f"Its log, {log}, " + (f"ends with {last!r}." if last else "is empty.")


def _states(jobs: set[str]) -> dict[str, str]:
    """Return the state of each of these jobs that SLURM has not yet forgotten."""
    command = ["squeue", "--noheader", "--states=all", "--format=%i %T", f"--jobs={','.join(jobs)}"]
    unfiltered = {name: value for name, value in os.environ.items() if "SQUEUE_" not in name}
    answer = subprocess.run(command, capture_output=True, text=True, timeout=30, env=unfiltered)
    if "Invalid job id" not in answer.stderr:
        answer.check_returncode()
    return dict(line.partition(" ")[::2] for line in answer.stdout.splitlines())
