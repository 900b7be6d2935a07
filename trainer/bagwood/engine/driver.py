"""Drives a run: grows what is missing, commits it, and reduces the votes.

The command line and the estimators both come here, on threads or on a cluster.
"""

import os
import re
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from glob import glob
from typing import TYPE_CHECKING

from bagwood.data.dataset import Dataset
from bagwood.engine.auto.training import AutoTraining
from bagwood.engine.forest import ForestTraining
from bagwood.engine.planning.memory import check_run_fits
from bagwood.engine.prepare import Prepared, prepare
from bagwood.engine.progress import Watcher
from bagwood.ensemble.auto.recipes import TREES_PER_ROUND
from bagwood.ensemble.sampling import Sampler
from bagwood.ensemble.scores import Scores
from bagwood.ensemble.settings import Settings
from bagwood.ensemble.stopping import Stopping
from bagwood.errors import BagwoodError
from bagwood.store.manifest import Manifest
from bagwood.store.run import MemoryRun, Run
from bagwood_cluster.tasks import Runner

if TYPE_CHECKING:
    from bagwood.store.writing.claim import Claim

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
    from bagwood.store.location import RunLocation
    from bagwood.store.writing.claim import claim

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
    stopping: Stopping | None = None
    """Why a plain forest that chose its own size stopped there."""
    advice: str | None = None
    """What to change, if the scheduler held the run back."""


@dataclass(frozen=True)
class Driver:
    runner: Runner
    threads: int = 1
    """The threads for the driver's own share of the work, such as encoding."""
    trees_per_task: int | None = 1
    """None packs as many into a task as suits the trees and the cluster."""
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

        With no `n_trees`, the forest stops when more trees would not help.
        `on_finish` gets the result, while its store is still ours.
        """
        for name, count in {"trees": n_trees, "trees per task": self.trees_per_task}.items():
            if count is not None and count < 1:
                raise BagwoodError(f"The number of {name} must be at least 1, not {count}.")
        if n_trees is None and not settings.oob:
            raise BagwoodError(
                "The number of trees is chosen on out-of-bag rows, and this forest scores none. "
                + (
                    "Leave out --no-oob"
                    if settings.sampling.leaves_rows_out
                    else "Draw the rows with bootstrap=True (--bootstrap) or max_samples"
                )
                + ", or give a number of trees."
            )
        prepared = prepare(dataset, settings, self.runner, self.threads)
        if settings.learner.adds_scores:
            return self._train_automatically(prepared, dataset, out, on_finish)
        if out is None:
            self._check(prepared, stored=False)
            run = _memory_run(prepared, n_trees, earlier)
            return self._train_forest(prepared, run, None, n_trees)
        with _claim(out, prepared.manifest, lambda: self._check(prepared, True)) as held:
            training = self._train_forest(prepared, held.run, held, n_trees)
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
        packed = self.trees_per_task or TREES_PER_ROUND
        auto = AutoTraining(prepared, dataset.train, self.runner, packed, self.watcher)
        if out is None:
            auto.check()
        with nullcontext() if out is None else _claim(out, prepared.manifest, auto.check) as held:
            run = auto.in_store(held) if held else auto.in_memory()
            scores = run.kept_scores(run.finished)
            training = Training(run, run.finished, auto.trees_grown, scores, prepared.job.sampler)
            if held and on_finish:
                on_finish(training)
            return training

    def _train_forest(
        self, prepared: Prepared, run: Run, held: "Claim | None", wanted: int | None
    ) -> Training:
        forest = ForestTraining(
            prepared, run, held, wanted, self.runner, self.trees_per_task, self.watcher
        )
        n_trees, scores = forest.train()
        grown, sampler = forest.tracker.grown, prepared.job.sampler
        return Training(run, n_trees, grown, scores, sampler, forest.stopping, forest.advice)

    def _check(self, prepared: Prepared, stored: bool) -> None:
        prepared.try_learner()
        check_run_fits(prepared.job, prepared.manifest, self.runner, stored)


def _memory_run(
    prepared: Prepared, n_trees: int | None, earlier: tuple[Run, int] | None
) -> MemoryRun:
    """An empty run, or a copy of the `earlier` one that can be continued."""
    if earlier:
        before, kept = earlier
        # Scoring out of bag changes no tree. If it is switched, the same trees are grown again.
        header, oob = before.manifest.header, prepared.manifest.settings.oob
        header = header | {"settings": header["settings"] | {"oob": oob}}
        prepared.manifest.check_continues(header, "The estimator")
        # So they are to choose their number, since summed votes tell nothing of fewer trees.
        if n_trees and oob == before.manifest.settings.oob:
            return MemoryRun.continuing(before, min(kept, n_trees), prepared.scored_rows)
    return MemoryRun(prepared.manifest, prepared.scored_rows, 0)
