"""The part of a runner that lives in the scheduler: it reports on workers, and relieves them."""

import time
from types import MethodType
from typing import Any

from distributed import Scheduler
from distributed.active_memory_manager import ReduceReplicas
from distributed.core import Status

from cluster.parcel import KEY_PREFIX


class KeepSharedReplicas(ReduceReplicas):
    """Dask drops an idle worker's copy within seconds, and the worker would fetch it again."""

    def run(self) -> Any:
        for suggestion in super().run():
            if suggestion.ts.prefix.name != KEY_PREFIX:
                yield suggestion


def install(dask_scheduler: Scheduler) -> None:
    # Handlers, because `run_on_scheduler` would write a line to the log each second.
    dask_scheduler.handlers["bagwood_survey"] = MethodType(survey, dask_scheduler)
    dask_scheduler.handlers["bagwood_relieve"] = MethodType(relieve, dask_scheduler)
    if manager := dask_scheduler.extensions.get("amm"):
        for policy in [each for each in manager.policies if type(each) is ReduceReplicas]:
            manager.policies.remove(policy)
            manager.add_policy(KeepSharedReplicas())


def survey(scheduler: Scheduler, token: str) -> dict[str, Any]:
    """`token` is part of the name of each of the runner's task groups."""
    now = time.time()
    groups = [group for name, group in scheduler.task_groups.items() if token in name]
    return {
        "work": sum(group.duration for group in groups),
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


async def relieve(scheduler: Scheduler, token: str, silent: list[str], paused: list[str]) -> None:
    """Gives these workers' tasks to the others."""
    stimulus = f"bagwood-relieve-{time.time()}"
    for address in silent:
        # Not told to close, so that its nanny starts it afresh if it ever comes back.
        await scheduler.remove_worker(address, stimulus_id=stimulus, close=False)
    for worker in filter(None, map(scheduler.workers.get, paused)):
        unstarted = worker.processing - worker.executing.keys()
        ours = {task.key: "released" for task in unstarted if token in task.group.name}
        scheduler.transitions(ours, stimulus)  # type: ignore[arg-type]
