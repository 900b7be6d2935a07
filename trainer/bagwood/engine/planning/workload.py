"""Notices when a cluster's threads spend their time waiting for the scheduler."""

import math
from dataclasses import dataclass

_LEAST_SECONDS = 1.0
_LEAST_BUSY = 0.6
_TASK_INTERVAL = 0.005
"""A scheduler keeps up with tasks that end this many seconds apart, with room to spare."""


@dataclass
class Workload:
    """Sums over the blocks that a run has committed, after the first, which may have compiled."""

    trees: int = 0
    seconds: float = 0.0
    busy_seconds: float = 0.0
    """The time spent inside tasks, by all threads together."""
    threads: int = 1

    def add(self, trees: int, seconds: float, busy_seconds: float) -> None:
        self.trees += trees
        self.seconds += seconds
        self.busy_seconds += busy_seconds

    def advice(self, trees_per_task: int, block_trees: int) -> str | None:
        """None unless the threads were idle, and the tasks short enough to be the cause."""
        if self.seconds < _LEAST_SECONDS:
            return None
        busy = self.busy_seconds / (self.threads * self.seconds)
        enough = _TASK_INTERVAL * self.threads * self.trees / self.busy_seconds
        if busy >= _LEAST_BUSY or trees_per_task >= min(enough, block_trees):
            return None
        return (
            f"The workers were busy for {busy:.0%} of the time, since the trees grow faster than "
            "Dask's scheduler can hand them out. You would get the same forest sooner with "
            f"--trees-per-task {min(block_trees, 10 * math.ceil(enough / 2))}."
        )
