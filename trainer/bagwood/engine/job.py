"""All that a tree task needs, as one value that each worker receives once."""

import threading
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.engine.sources import Ground, Lesson, Source
from bagwood.ensemble.importance import PERMUTATION_FIELD, permutation_losses
from bagwood.ensemble.sampling import Sampler
from bagwood.ensemble.settings import Settings
from bagwood.kernels.rng import derive_seed
from bagwood.tasks.base import Ballot
from bagwood.trees import Tree, TreeBlock

_OPENING = threading.Lock()
_PURPOSES = ("sample", "grow", "permute", "copies")


def seed_for(settings: Settings, purpose: str, tree: int = 0) -> np.uint64:
    """Each purpose and each tree gets a stream of random numbers that is unrelated to the rest."""
    return derive_seed(settings.seed, _PURPOSES.index(purpose), tree)


@dataclass
class Job:
    settings: Settings
    sampler: Sampler
    source: Source
    lesson: Lesson
    test: NDArray[Any] | None
    """As the trees see it."""
    threads: int = 1
    """That opening the source may use."""
    _ground: Ground | None = field(default=None, init=False, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(replace(self))

    def ground(self) -> Ground:
        if self._ground is None:
            with _OPENING:
                self._ground = self._ground or self.source.open(self.lesson, self.threads)
        return self._ground

    def grow(self, index: int) -> tuple[Tree, dict[str, Ballot]]:
        """Tree `index` and its votes: a pure function of the data, the settings and `index`."""
        settings, ground, candidates = self.settings, self.ground(), self.lesson.oob_rows
        task = self.lesson.task
        sample, out = self.sampler.draw(seed_for(settings, "sample", index), candidates)
        tree = ground.grow(sample, seed_for(settings, "grow", index))
        ballots: dict[str, Ballot] = {}
        if self.test is None and not len(candidates):
            return tree, ballots
        alone = TreeBlock.of([tree])
        router = settings.learner.router(alone)
        if self.test is not None:
            ballots["test"] = task.cast(alone, router.leaves(self.test))
        if settings.oob:
            rows = ground.oob_rows[out]
            votes = task.cast(alone, router.training_leaves(ground.oob_table, rows))
            ballots["oob"] = task.among_rows(votes, out, len(candidates))
        if settings.permutation_importance:
            out = out[self.sampler.counts_in_scores(candidates[out])]
            rows, y = ground.oob_rows[out], self.lesson.y[candidates[out]]
            seed = seed_for(settings, "permute", index)
            losses = permutation_losses(
                tree, settings.learner, task, ground.oob_table, rows, y, seed
            )
            tree = {**tree, PERMUTATION_FIELD: losses}
        return tree, ballots
