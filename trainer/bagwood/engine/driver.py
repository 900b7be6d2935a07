"""Drives a run: grows what is missing, commits it, and reduces the votes.

The command line and the estimators both come here, on threads or on a cluster.
"""

import os
import re
from collections.abc import Callable
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, replace
from glob import glob
from typing import TYPE_CHECKING

from bagwood.data.dataset import Dataset
from bagwood.engine import plan, tasks
from bagwood.engine.auto.training import AutoTraining
from bagwood.engine.memory import check_run_fits
from bagwood.engine.prepare import Prepared, prepare
from bagwood.engine.progress import ProgressTracker, Watcher
from bagwood.engine.reduce import reduce_votes
from bagwood.ensemble.sampling import Sampler
from bagwood.ensemble.scores import Scores
from bagwood.ensemble.settings import Settings
from bagwood.errors import BagwoodError
from bagwood.store.manifest import Manifest
from bagwood.store.run import MemoryRun, Run
from bagwood_cluster.tasks import Runner
from bagwood_cluster.threads import ThreadRunner

if TYPE_CHECKING:
    from bagwood.store.claim import Claim

Address = str | os.PathLike[str]


def default_address(manifest: Manifest) -> str:
    """Names a folder after the data and settings. More trees, or a renamed file, keep the name."""
    name = re.sub(r"[^\w-]+", "-", manifest.dataset.partition(".")[0]).strip("-")[:40] or "table"
    ending = f"-{manifest.settings.method}-{manifest.identity[:8]}.zarr"
    return min(glob(f"runs/*{ending}"), default=f"runs/{name}{ending}")


def _claim(
    out: Address | Callable[[Manifest], Address], manifest: Manifest, check: Callable[[], None]
) -> "AbstractContextManager[Claim]":
    # A fit with no store does not pay to import zarr.
    from bagwood.store.claim import claim
    from bagwood.store.location import RunLocation

    return claim(RunLocation(out(manifest) if callable(out) else out), manifest, check)


@dataclass(frozen=True)
class Training:
    """What one call of `Driver.train` leaves behind."""

    run: Run
    n_trees: int
    trees_grown: int
    scores: dict[str, Scores]
    """The scores of the first `n_trees` on each side ("test" and "oob") that the run has."""
    sampler: Sampler


@dataclass(frozen=True)
class Driver:
    runner: Runner
    threads: int = 1
    """The threads for the driver's own share of the work, such as encoding."""
    trees_per_task: int = 1
    watcher: Watcher | None = None

    def train(
        self,
        dataset: Dataset,
        settings: Settings,
        n_trees: int | None,
        out: Address | Callable[[Manifest], Address] | None = None,
        on_finish: Callable[[Training], None] | None = None,
        earlier: tuple[Run, int] | None = None,
    ) -> Training:
        """With no `out` the run stays in memory, and starts from `earlier`: a run and its trees.

        `on_finish` gets the result, while its store is still ours.
        """
        for name, count in {"trees": n_trees, "trees per task": self.trees_per_task}.items():
            if count is not None and count < 1:
                raise BagwoodError(f"The number of {name} must be at least 1, not {count}.")
        prepared = prepare(dataset, settings, self.runner, self.threads)
        if settings.learner.adds_scores:
            return self._train_automatically(prepared, dataset, out, on_finish)
        assert n_trees is not None
        if out is None:
            return self._train_in_memory(prepared, n_trees, earlier)
        with _claim(out, prepared.manifest, lambda: self._check(prepared, True)) as held:
            training = self._train_stored(prepared, held, n_trees)
            if on_finish:
                on_finish(training)
            return training

    def _train_automatically(
        self,
        prepared: Prepared,
        dataset: Dataset,
        out: Address | Callable[[Manifest], Address] | None,
        on_finish: Callable[[Training], None] | None,
    ) -> Training:
        """The automatic forest decides for itself how many trees it has."""
        auto = AutoTraining(prepared, dataset.train, self.runner, self.trees_per_task, self.watcher)
        if out is None:
            auto.check()
        with nullcontext() if out is None else _claim(out, prepared.manifest, auto.check) as held:
            run = auto.in_store(held) if held else auto.in_memory()
            scores = run.kept_scores(run.finished)
            training = Training(run, run.finished, auto.trees_grown, scores, prepared.job.sampler)
            if held and on_finish:
                on_finish(training)
            return training

    def _train_in_memory(
        self, prepared: Prepared, n_trees: int, earlier: tuple[Run, int] | None
    ) -> Training:
        self._check(prepared, stored=False)
        run, sound = MemoryRun(prepared.manifest, prepared.scored_rows, n_trees), {}
        if earlier:
            before, kept = earlier
            # Scoring out of bag changes no tree. If it is switched, the same trees are grown again.
            header, oob = before.manifest.header, prepared.manifest.settings.oob
            header = header | {"settings": header["settings"] | {"oob": oob}}
            prepared.manifest.check_continues(header, "The estimator")
            if oob == before.manifest.settings.oob:
                run = MemoryRun.continuing(before, min(kept, n_trees), prepared.scored_rows)
                sound, run.trees = dict(run.manifest.layout.blocks(run.finished)), n_trees
        grown = self._grow(prepared, run, n_trees, sound, None)
        scores = reduce_votes(run, n_trees, ThreadRunner(self.threads))
        run.finish(n_trees, scores)
        return Training(run, n_trees, grown, scores, prepared.job.sampler)

    def _train_stored(self, prepared: Prepared, held: "Claim", n_trees: int) -> Training:
        """Finishes the run, which may have more than `n_trees`, and answers for those."""
        run = held.run
        grown = self._grow(prepared, run, n_trees, held.begin(n_trees, prepared.scored_rows), held)
        run.saved = False  # Every tree now has its votes.
        scores = self._reduce(held, run.trees)
        held.finish(n_trees, scores)
        if n_trees < run.trees:
            scores = self._reduce(held, n_trees)
        return Training(run, n_trees, grown, scores, prepared.job.sampler)

    def _reduce(self, held: "Claim", n_trees: int) -> dict[str, Scores]:
        access = held.access if self.runner.remote else None
        return reduce_votes(held.run, n_trees, self.runner, access)

    def _check(self, prepared: Prepared, stored: bool) -> None:
        prepared.try_learner()
        check_run_fits(prepared.job, prepared.manifest, self.runner, stored)

    def _grow(
        self,
        prepared: Prepared,
        run: Run,
        n_trees: int,
        sound: dict[int, int],
        held: "Claim | None",
    ) -> int:
        """Returns the number of trees grown."""
        tracker = ProgressTracker(run, n_trees, self.watcher)
        tracker.found(sound)
        steps = plan.missing_trees(run.manifest.layout, run.trees, sound)
        if not steps:
            return 0
        by_block = {step.block: step for step in steps}
        job = replace(prepared.job, threads=self.runner.capacity().worker_threads)
        inputs = tasks.SharedInputs(job, held.access if held else None, tracker.watched_rows)
        with (
            self.runner.share(inputs) as shared,
            closing(self.runner.run(shared, tasks.batches(steps, self.trees_per_task))) as results,
        ):
            for batch, committed in results:
                step = by_block[batch.final.index]
                if committed.unwritten is not None:
                    if held:
                        held.check()
                    run.commit(step.block, step.kept, committed.unwritten)
                tracker.committed(step.trees, committed.watched_votes)
        return tracker.grown
