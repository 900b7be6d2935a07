"""What a fit leaves behind: a model, and what is worked out from it when first asked for."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.engine.job import seed_for
from bagwood.engine.reduce import reduce_votes
from bagwood.ensemble.importance import Importances
from bagwood.ensemble.sampling import Sampler
from bagwood.ensemble.scores import Scores
from bagwood.predict.model import Model
from bagwood.predict.tables import room_for_trees, trees_fit
from bagwood.store.run import MemoryRun
from bagwood.trees import Tree, TreeBlock
from bagwood_cluster.threads import ThreadRunner

_MOST_WHOLE_BYTES = 2**28


@dataclass(eq=False, repr=False)
class Fitted:
    model: Model
    _scores: dict[str, Scores] | None = None
    custom_oob_score: float | None = None
    sampler: Sampler | None = None
    """That of the fit. It knows the targets and weights, so it is never pickled or saved."""

    @cached_property
    def importances(self) -> Importances:
        return self.model.importances()

    @property
    def oob(self) -> Scores:
        if self._scores is None:
            self._scores = reduce_votes(self.model.run, self.model.n_trees, ThreadRunner(1))
        if "oob" not in self._scores:
            raise AttributeError(
                "Out-of-bag results need a fit with oob_score=True, and are not exported."
            )
        return self._scores["oob"]

    def per_training_row(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """Spreads out-of-bag values over the table. In a huge one, most rows get NaN."""
        if self.oob.n_scored and not self.oob.tally.voters.any():
            raise AttributeError(
                "A saved model has each row's out-of-bag answer only for all its trees together."
            )
        if len(values) == self.model.manifest.n_rows:
            return values
        whole = np.full((self.model.manifest.n_rows, *values.shape[1:]), np.nan)
        whole[self.oob.rows] = values
        return whole

    def samples(self) -> list[NDArray[np.int32]]:
        """Draws each tree's rows again, from the seed."""
        settings, sampler = self.model.manifest.settings, self.sampler or self._even_sampler()
        seeds = (seed_for(settings, "sample", tree) for tree in range(self.model.n_trees))
        drawn = (sampler.draw(seed, np.empty(0, np.uint32))[0] for seed in seeds)
        return [np.repeat(sample.rows.astype(np.int32), sample.counts) for sample in drawn]

    def _even_sampler(self) -> Sampler:
        """Without weights, groups or strata, the draws depend only on the number of rows."""
        manifest = self.model.manifest
        sampling, parts = manifest.settings.sampling, manifest.fingerprints
        if "tree" in parts:
            raise AttributeError("estimators_samples_ belongs to the ensemble, not to its trees.")
        weighs_draws = sampling.class_weight not in (None, "balanced_subsample")
        if weighs_draws or sampling.strategy != "plain" or {"weights", "groups"} & set(parts):
            raise AttributeError(
                "estimators_samples_ cannot be known. These samples depended on the classes, "
                "weights or groups of the training rows, which a pickled or loaded model does not "
                "keep. Fit again with the same data and random_state."
            )
        return Sampler(replace(sampling, class_weight=None), np.zeros(manifest.n_rows, np.int32), 0)


def whole_if_small(model: Model) -> Model:
    """A small stored run is read into memory, so that it outlives its folder."""
    run, task = model.run, model.manifest.task
    per_row = task.bytes_per_tally
    if run.needs_counting(model.n_trees):
        per_row += model.n_trees * task.n_targets * task.vote_dtypes["votes"].itemsize
    room = min(room_for_trees(), _MOST_WHOLE_BYTES) - per_row * sum(run.manifest.side_rows.values())
    if run.in_memory or not trees_fit(model, room):
        return model
    return Model(MemoryRun.copy_of(run, model.n_trees))


def derived_model(model: Model, trees: Iterable[Tree], origin: dict[str, str]) -> Model:
    """Trees made from a run's. `origin` tells a store that they are not that run."""
    manifest = model.manifest
    no_votes = dict.fromkeys(manifest.side_rows, 0)
    marked = replace(manifest, fingerprints=manifest.fingerprints | origin, side_rows=no_votes)
    return Model(MemoryRun.of_trees(marked, [TreeBlock.of(list(trees))]))
