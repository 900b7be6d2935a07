"""All that a tree task needs, as one value that each worker receives once."""

import threading
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bagwood.engine.sources import MatrixSource, OpenTable, TrainingSpec
from bagwood.ensemble.importance import PERMUTATION_FIELD, permutation_losses
from bagwood.ensemble.sampling import Sampler
from bagwood.ensemble.settings import Settings
from bagwood.kernels.rng import derive_seed
from bagwood.kernels.sample import Indices
from bagwood.learners.contract import BLOCK_ROWS
from bagwood.sparse import Rows
from bagwood.store.run import VotedBlock
from bagwood.tasks.base import Votes
from bagwood.trees import TreeBlock

_OPENING = threading.Lock()
_PURPOSES = ("sample", "grow", "permute", "copies")


def seed_for(settings: Settings, purpose: str, tree: int = 0) -> np.uint64:
    """Each purpose and each tree gets a stream of random numbers that is unrelated to the rest."""
    return derive_seed(settings.seed, _PURPOSES.index(purpose), tree)


@dataclass
class TreeJob:
    settings: Settings
    sampler: Sampler
    source: MatrixSource
    spec: TrainingSpec
    test: Rows | None
    """The test rows, with the columns that the trees see."""
    threads: int = 1
    """How many a worker may use to open the table."""
    _table: OpenTable | None = field(default=None, init=False, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(replace(self))

    def table(self) -> OpenTable:
        if self._table is None:
            with _OPENING:
                self._table = self._table or self.source.open(self.spec, self.threads)
        return self._table

    def grow(self, indices: range) -> VotedBlock:
        """A tree and its votes depend only on the data, the settings and the tree's index."""
        drawn = self.sampler.rows_in(self.sampler.n_draws)
        step = max(1, BLOCK_ROWS // self.settings.with_copies(drawn))
        groups = (indices[first : first + step] for first in range(0, len(indices), step))
        return VotedBlock.joined([self._grow_together(group) for group in groups])

    def _grow_together(self, indices: range) -> VotedBlock:
        settings = self.settings
        seeds = [seed_for(settings, "sample", index) for index in indices]
        samples, left_out = zip(*self.sampler.draw_all(seeds, self.spec.oob_rows), strict=True)
        trees = self.table().grow(samples, [seed_for(settings, "grow", index) for index in indices])
        if self.test is None and not len(self.spec.oob_rows):
            return VotedBlock(trees, {})
        singles = [trees] if len(trees) == 1 else [TreeBlock.of([tree]) for tree in trees]
        return VotedBlock.joined(list(map(self._voted, singles, indices, left_out)))

    def _voted(self, alone: TreeBlock, index: int, out: Indices) -> VotedBlock:
        """Adds the votes of one tree. It left out the rows at the places `out` of `oob_rows`."""
        settings, table, candidates = self.settings, self.table(), self.spec.oob_rows
        task, router = self.spec.task, settings.learner.router(alone)
        votes: dict[str, Votes] = {}
        if self.test is not None:
            votes["test"] = task.cast(alone, router.leaves(self.test))
        if settings.oob:
            rows = table.oob_rows[out]
            cast = task.cast(alone, router.training_leaves(table.oob_table, rows))
            votes["oob"] = task.among_rows(cast, out, len(candidates))
        if settings.permutation_importance:
            out = out[self.sampler.counts_in_scores(candidates[out])]
            rows, y = table.oob_rows[out], self.spec.y[candidates[out]]
            tree, seed = alone.arrays, seed_for(settings, "permute", index)
            losses = permutation_losses(
                tree, settings.learner, task, table.oob_table, rows, y, seed
            )
            alone = TreeBlock.of([{**tree, PERMUTATION_FIELD: losses}])
        return VotedBlock(alone, votes)
