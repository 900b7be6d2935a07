"""What a fit leaves behind: a model, and what is worked out from it when first asked for."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.engine.reduce import reduce_votes
from bagwood.ensemble.importance import Importances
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

    @cached_property
    def importances(self) -> Importances:
        return self.model.importances()

    @property
    def oob(self) -> Scores:
        if self._scores is None:
            self._scores = reduce_votes(self.model.run, self.model.n_trees, ThreadRunner(1))
        if "oob" not in self._scores:
            raise AttributeError("Out-of-bag results need a fit with oob_score=True.")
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


def whole_if_small(model: Model) -> Model:
    """A small stored run is read into memory, so that it outlives its folder."""
    run, task = model.run, model.manifest.task
    per_row = task.bytes_per_tally
    if run.needs_counting(model.n_trees):
        per_row += model.n_trees * task.vote_dtypes["votes"].itemsize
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
