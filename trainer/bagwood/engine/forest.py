"""Trains a forest of independent trees: grows those that are missing, and counts their votes."""

import time
from collections.abc import Iterable
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from bagwood.engine import tasks
from bagwood.engine.planning import plan
from bagwood.engine.planning.workload import Workload
from bagwood.engine.prepare import Prepared
from bagwood.engine.progress import ProgressTracker, Watcher
from bagwood.engine.reduce import reduce_votes
from bagwood.ensemble.scores import Scores
from bagwood.ensemble.stopping import LEAST_TREES, Stopping
from bagwood.store.run import Run
from bagwood.store.writing.access import StoreAccess
from bagwood_cluster.tasks import Capacity, Runner

if TYPE_CHECKING:
    from bagwood.store.writing.claim import Claim


@dataclass
class ForestTraining:
    prepared: Prepared
    run: Run
    held: "Claim | None"
    """None for a run in memory."""
    wanted: int | None
    """The number of trees, or None to stop when more would not help."""
    runner: Runner
    trees_per_task: int | None
    watcher: Watcher | None

    def __post_init__(self) -> None:
        self.tracker = ProgressTracker(
            self.run, self.prepared.scored_rows, self.wanted, self.watcher
        )
        self.stopping: Stopping | None = None
        self._workload = Workload()
        self._whole = 0 if self.held else self.run.finished
        """How many of the first trees are known to be there."""
        self._sending = ExitStack()
        self._shared: Any = None

    def train(self) -> tuple[int, dict[str, Scores]]:
        """Returns the number of trees and their scores. A store may hold more, and keeps them."""
        run, held = self.run, self.held
        if held:
            held.run.open_ended = self.wanted is None
        with self._sending:
            if self.wanted:
                n_trees, scores = self.wanted, None
                self._grow_to(n_trees)
            else:
                n_trees, scores = self._grow_while_it_helps()
            # Only a lost worker leaves partial files, and searching a large store is slow.
            if held and self.runner.has_lost_workers():
                held.tidy()
        scores = scores or self._count(n_trees)
        if not held:
            run.finish(n_trees, scores)
            return n_trees, scores
        held.run.open_ended = False
        held.finish(n_trees, scores if n_trees == run.trees else self._count(run.trees))
        return n_trees, scores

    @property
    def advice(self) -> str | None:
        """What to change, if the scheduler held the run back."""
        if not self.runner.remote or not self.trees_per_task:
            return None
        return self._workload.advice(self.trees_per_task, self.run.manifest.layout.block_trees)

    def _grow_while_it_helps(self) -> tuple[int, dict[str, Scores]]:
        """Each size follows from the votes of the one before, whatever else the store holds."""
        n_trees = LEAST_TREES
        while True:
            self._grow_to(n_trees)
            scores = self._count(n_trees)
            self.stopping = Stopping.of(scores["oob"])
            if not self.stopping.next_size:
                self.tracker.stopped()
                return n_trees, scores
            n_trees = self.stopping.next_size

    def _grow_to(self, n_trees: int) -> None:
        run, held, layout = self.run, self.held, self.run.manifest.layout
        sound = dict(layout.blocks(self._whole))
        if not held:
            run.trees = n_trees
        elif n_trees > self._whole:
            sound |= held.begin(n_trees, self.prepared.scored_rows)
        self.tracker.found(sound, n_trees)
        if steps := plan.missing_trees(layout, run.trees, sound):
            self._grow(steps)
        self._whole = run.trees
        if held:
            held.run.saved = False  # Every tree now has its votes.

    def _grow(self, steps: list[plan.MissingTrees]) -> None:
        capacity = self.runner.capacity()
        if self._shared is None:  # The table is sent once, however often the forest grows.
            job = replace(self.prepared.job, threads=capacity.worker_threads)
            inputs = tasks.SharedInputs(job, self.tracker.watched_rows)
            self._shared = self._sending.enter_context(self.runner.share(inputs))
        batches = (
            tasks.batch([tasks.Place(step, self._access(step)) for step in group], size)
            for group, size in self._packed(steps, capacity)
        )
        self._workload.threads, last = capacity.threads, 0.0
        with closing(self.runner.run(self._shared, batches)) as results:
            for committed in (each for _, result in results for each in result):
                self._receive(committed)
                before, last = last, time.perf_counter()
                if before:
                    self._workload.add(len(committed.step.trees), last - before, committed.seconds)

    def _receive(self, committed: tasks.Committed) -> None:
        step = committed.step
        if committed.unwritten is not None:
            if self.held:
                self.held.check()
            self.run.commit(step.block, step.kept, committed.unwritten)
        self.tracker.committed(step.trees, committed.watched_votes)

    def _packed(
        self, steps: list[plan.MissingTrees], capacity: Capacity
    ) -> Iterable[tuple[list[plan.MissingTrees], int]]:
        if self.trees_per_task:
            return (([step], self.trees_per_task) for step in steps)
        if not self.runner.remote:
            return plan.packed_for_threads(steps, capacity.threads, self.prepared.tree_seconds)
        return plan.packed(steps, capacity, self.prepared.tree_seconds, self.prepared.tree_bytes)

    def _access(self, step: plan.MissingTrees) -> StoreAccess | None:
        """None for a block that the driver must write.

        That includes one that may yet grow, since a task that ran again late would cut it back.
        """
        is_full = step.kept + len(step.trees) == self.run.manifest.layout.block_trees
        return self.held.access if self.held and (self.wanted or is_full) else None

    def _count(self, n_trees: int) -> dict[str, Scores]:
        access = self.held.access if self.held and self.runner.remote else None
        return reduce_votes(self.run, n_trees, self.runner, access)
