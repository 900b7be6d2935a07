"""Grows forests on a table with shadows. Their trees are not kept, only their importances."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.data.dataset import Dataset
from bagwood.engine.job import TreeJob
from bagwood.engine.planning.memory import check_memory
from bagwood.engine.prepare import prepare
from bagwood.engine.progress import Progress, Watcher
from bagwood.ensemble.sampling import Sampler
from bagwood.ensemble.settings import Settings
from bagwood.explain.significance.shadows import Indices, column_kinds, with_shadows
from bagwood.explain.significance.shuffling import Shuffler, evened_weights
from bagwood.kernels.rng import derive_seed
from bagwood.learners.contract import Table, TrainingSet
from bagwood_cluster.tasks import Batch, Runner, TaskCall

_WHOLE = 2**32
"""A tree's gain is shared out in this many parts. Integers add up alike in any order."""
_SHADOWS, _TARGET, _SAMPLE, _GROW, _EVENING = range(100, 105)
"""Streams of random numbers, apart from those of an ordinary forest."""
_WIDENING = threading.Lock()


@dataclass
class _Inputs:
    """What every task reads. Each worker receives it once, and makes the shadows itself."""

    job: TreeJob
    weights: NDArray[np.float64] | None
    groups: NDArray[np.int32] | None
    always_drawn: NDArray[np.bool_] | None
    _widened: dict[bytes, Table] = field(default_factory=dict, init=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(replace(self))

    def shuffler(self) -> Shuffler:
        return Shuffler(len(self.job.spec.y), self.weights, self.groups)

    def seed(self, *parts: int) -> np.uint64:
        return derive_seed(self.job.settings.seed, *parts)

    def table(self) -> Table:
        every_row = np.arange(len(self.job.spec.y), dtype=np.uint32)
        spec = replace(self.job.spec, oob_rows=every_row, subsampled=False)
        return self.job.source.open(spec, self.job.threads).oob_table

    def widened(self, decoys: Indices) -> Table:
        with _WIDENING:
            if (key := decoys.tobytes()) not in self._widened:
                self._widened.clear()
                donors = self.shuffler().donors
                self._widened[key] = with_shadows(
                    self.table(), decoys, lambda index: donors(self.seed(_SHADOWS, index))
                )
            return self._widened[key]


def _sort_columns(inputs: _Inputs) -> Indices:
    return column_kinds(inputs.table(), inputs.shuffler().rows)


def _grow_trees(inputs: _Inputs, decoys: Indices, forest: int, trees: range) -> NDArray[np.int64]:
    """Each column's and decoy's parts of the trees' gain, less those of its shadow."""
    settings, task, table = inputs.job.settings, inputs.job.spec.task, inputs.widened(decoys)
    y, sampler = inputs.job.spec.y, inputs.job.sampler
    if forest:  # A weight may depend on its row's target, so it moves with it.
        donors = inputs.shuffler().donors(inputs.seed(_TARGET, forest))
        y, weights = y[donors], None if inputs.weights is None else inputs.weights[donors]
        sampler = Sampler(
            settings.sampling, y, task.n_classes, weights, inputs.groups, inputs.always_drawn
        )
    grower = settings.learner.grower(TrainingSet(table, y, task))
    parts = np.zeros(table.n_features, np.int64)
    for index in trees:
        sample, _ = sampler.draw(inputs.seed(_SAMPLE, forest, index), np.empty(0, np.uint32))
        tree = grower.grow(sample, inputs.seed(_GROW, forest, index))
        gains = tree["used_gain"].astype(np.float64)
        if gains.any():  # `sum` rounds differently on different processors.
            parts[tree["used_feature"]] += (gains / gains.cumsum()[-1] * _WHOLE).astype(np.int64)
    return np.subtract(*np.split(parts, 2))


@dataclass(frozen=True)
class ShadowForests:
    """Forests on one table, which the runner's workers already share."""

    _runner: Runner
    _shared: Any
    _task_trees: int
    _check_width: Callable[[int], None]

    def kinds(self) -> Indices:
        """The kind of each column. A worker finds them, since the driver may not hold the table."""
        call = TaskCall("sort-columns", 0, _sort_columns)
        ((_, kinds),) = self._runner.run(self._shared, [Batch(call)])
        return kinds

    def importances(
        self, n_columns: int, decoys: Indices, n_forests: int, n_trees: int, watcher: Watcher | None
    ) -> NDArray[np.float64]:
        """As (forest, column or decoy). In all forests but the first, the target is shuffled."""
        self._check_width(2 * (n_columns + len(decoys)))
        step = self._task_trees
        packs = (
            (forest, range(first, min(first + step, n_trees)))
            for forest in range(n_forests)
            for first in range(0, n_trees, step)
        )
        batches = (
            Batch(TaskCall("grow-shadowed", index, _grow_trees, (decoys, *pack)))
            for index, pack in enumerate(packs)
        )
        totals, grown = np.zeros((n_forests, n_columns + len(decoys)), np.int64), 0
        started = time.perf_counter()
        with closing(self._runner.run(self._shared, batches)) as results:
            for batch, parts in results:
                _, forest, trees = batch.final.args
                totals[forest] += parts
                grown += len(trees)
                if watcher:
                    watcher(
                        Progress(grown, n_forests * n_trees, grown, time.perf_counter() - started)
                    )
        return totals / (_WHOLE * n_trees)


@contextmanager
def shadow_forests(
    dataset: Dataset, settings: Settings, runner: Runner, threads: int
) -> Iterator[ShadowForests]:
    """Encodes the table, on that many of the driver's `threads`, and shares it out."""
    settings = replace(settings, oob=False, permutation_importance=False)
    rows = dataset.train
    if rows.groups is not None:
        seed = derive_seed(settings.seed, _EVENING)
        rows = replace(rows, weights=evened_weights(rows.weights, rows.groups, seed))
    prepared = prepare(replace(dataset, train=rows, test=None), settings, runner, threads)
    prepared.try_learner()
    capacity, manifest = runner.capacity(), prepared.manifest
    job = replace(prepared.job, threads=capacity.worker_threads)

    def check_width(width: int) -> None:
        def need(n_draws: int, threads: int) -> int:
            tables = job.source.worker_bytes(manifest.n_rows, 1) * (1 + width / manifest.n_features)
            tree = settings.learner.tree_bytes(job.sampler.rows_in(n_draws), width, manifest.task)
            return int(tables) + threads * tree

        check_memory(capacity, need, job.sampler.n_draws, runner.remote)

    check_width(2 * manifest.n_features)
    with runner.share(_Inputs(job, rows.weights, rows.groups, rows.always_drawn)) as shared:
        yield ShadowForests(runner, shared, manifest.layout.block_trees, check_width)
