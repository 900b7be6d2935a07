"""The part of a runner that lives in the scheduler, where it answers `ClusterMonitor`.

It is there only while some runner is at work, and it leaves the scheduler as it found it.
"""

from functools import partial
from types import MethodType
from typing import Any

from distributed.active_memory_manager import ActiveMemoryManagerPolicy, ReduceReplicas

from bagwood_cluster.dask import internals
from bagwood_cluster.dask.packed import KEY_PREFIX


class KeepSharedReplicas(ActiveMemoryManagerPolicy):
    """Wraps Dask's policy of dropping spare copies, so that it spares our shared values.

    Dask would drop an idle worker's copy within seconds, and the worker would fetch it again.
    """

    def __init__(self, original: ActiveMemoryManagerPolicy) -> None:
        self.original = original

    def run(self) -> Any:
        for suggestion in self.original.run():
            if suggestion.ts.prefix.name != KEY_PREFIX:
                yield suggestion


class MonitorPlugin(internals.TemporaryPlugin):
    """Reports on the workers, takes tasks from those that are stuck, and protects shared values."""

    name = "bagwood-monitor"

    def install(self) -> None:
        super().install()
        self.add_handler("bagwood_status", MethodType(internals.run_status, self.scheduler))
        self.add_handler("bagwood_reassign", MethodType(internals.reassign_tasks, self.scheduler))
        self.add_handler("bagwood_leave", self.leave)
        replace = partial(internals.replace_memory_policies, self.scheduler)
        replace(ReduceReplicas, KeepSharedReplicas)
        self.undo.callback(replace, KeepSharedReplicas, lambda policy: policy.original)
