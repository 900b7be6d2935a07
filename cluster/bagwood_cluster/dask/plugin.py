"""The part of a runner that lives in the scheduler: it reports on workers, and relieves them.

It is there only while some runner is at work, and it leaves the scheduler as it found it.
"""

import time
from typing import Any

from distributed import Scheduler, SchedulerPlugin
from distributed.active_memory_manager import ActiveMemoryManagerPolicy, ReduceReplicas
from distributed.core import Status

from bagwood_cluster.dask.packed import KEY_PREFIX


class KeepSharedReplicas(ActiveMemoryManagerPolicy):
    """Dask drops an idle worker's copy within seconds, and the worker would fetch it again."""

    def __init__(self, original: ActiveMemoryManagerPolicy) -> None:
        self.original = original

    def run(self) -> Any:
        for suggestion in self.original.run():
            if suggestion.ts.prefix.name != KEY_PREFIX:
                yield suggestion


class Surveyor(SchedulerPlugin):
    name = "bagwood-survey"

    def __init__(self, scheduler: Scheduler) -> None:
        self.scheduler = scheduler
        self.clients: dict[str, str] = {}
        """Of each runner, by its token."""
        # Handlers, because `run_on_scheduler` would write a line to the log each second.
        self.handlers: dict[str, Any] = {
            "bagwood_survey": self.survey,
            "bagwood_relieve": self.relieve,
            "bagwood_leave": self.leave,
        }
        scheduler.handlers.update(self.handlers)
        scheduler.add_plugin(self)
        if manager := scheduler.extensions.get("amm"):
            for policy in [each for each in manager.policies if type(each) is ReduceReplicas]:
                manager.policies.remove(policy)
                manager.add_policy(KeepSharedReplicas(policy))

    def leave(self, token: str) -> None:
        if self.clients.pop(token, None) is None or self.clients:
            return
        for name in self.handlers:
            del self.scheduler.handlers[name]
        self.scheduler.remove_plugin(self.name)
        if manager := self.scheduler.extensions.get("amm"):
            for policy in [each for each in manager.policies if type(each) is KeepSharedReplicas]:
                manager.policies.remove(policy)
                manager.add_policy(policy.original)

    def remove_client(self, scheduler: Scheduler, client: str) -> None:
        """A driver that is killed says no farewell."""
        for token in [token for token, owner in self.clients.items() if owner == client]:
            self.leave(token)

    def survey(self, token: str) -> dict[str, Any]:
        """`token` is part of the name of each of the runner's task groups."""
        now, scheduler = time.time(), self.scheduler
        groups = [group for name, group in scheduler.task_groups.items() if token in name]
        return {
            "work": sum(group.duration for group in groups),
            "durations": {group.prefix.name: group.prefix.duration_average for group in groups},
            "adaptive": "adaptive_target" in scheduler.counters["op"].components[0],
            "workers": [
                {
                    "address": worker.address,
                    "threads": worker.nthreads,
                    "memory": worker.memory_limit or None,
                    "silence": now - worker.last_seen,
                    "paused": worker.status == Status.paused,
                    "executing": bool(worker.executing),
                    "involved": any(
                        token in task.group.name
                        for tasks in (worker.processing, worker.has_what)
                        for task in tasks
                    ),
                }
                for worker in scheduler.workers.values()
            ],
        }

    async def relieve(self, token: str, silent: list[str], paused: list[str]) -> None:
        """Gives these workers' tasks to the others."""
        scheduler, stimulus = self.scheduler, f"bagwood-relieve-{time.time()}"
        for address in silent:
            # Not told to close, so that its nanny starts it afresh if it ever comes back.
            await scheduler.remove_worker(address, stimulus_id=stimulus, close=False)
        for worker in filter(None, map(scheduler.workers.get, paused)):
            unstarted = worker.processing - worker.executing.keys()
            ours = {task.key: "released" for task in unstarted if token in task.group.name}
            scheduler.transitions(ours, stimulus)  # type: ignore[arg-type]


def join(token: str, client: str, dask_scheduler: Scheduler) -> None:
    if client in dask_scheduler.clients:  # Or else nothing would ever make it leave.
        surveyor: Any = dask_scheduler.plugins.get(Surveyor.name) or Surveyor(dask_scheduler)
        surveyor.clients[token] = client
