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
from bagwood.sparse import Rows
from bagwood.tasks.base import Votes
from bagwood.trees import Tree, TreeBlock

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

    def grow(self, index: int) -> tuple[Tree, dict[str, Votes]]:
        """Returns a tree and its votes, which depend only on the data, the settings and `index`."""
        settings, table, candidates = self.settings, self.table(), self.spec.oob_rows
        task = self.spec.task
        sample, out = self.sampler.draw(seed_for(settings, "sample", index), candidates)
        tree = table.grow(sample, seed_for(settings, "grow", index))
        votes: dict[str, Votes] = {}
        if self.test is None and not len(candidates):
            return tree, votes
        alone = TreeBlock.of([tree])
        router = settings.learner.router(alone)
        if self.test is not None:
            votes["test"] = task.cast(alone, router.leaves(self.test))
        if settings.oob:
            rows = table.oob_rows[out]
            cast = task.cast(alone, router.training_leaves(table.oob_table, rows))
            votes["oob"] = task.among_rows(cast, out, len(candidates))
        if settings.permutation_importance:
            out = out[self.sampler.counts_in_scores(candidates[out])]
            rows, y = table.oob_rows[out], self.spec.y[candidates[out]]
            seed = seed_for(settings, "permute", index)
            losses = permutation_losses(
                tree, settings.learner, task, table.oob_table, rows, y, seed
            )
            tree = {**tree, PERMUTATION_FIELD: losses}
        return tree, votes
