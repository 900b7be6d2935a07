"""The reducer: streams the stored votes and counts them.

Tasks share out the rows, never the trees, so each row's sums are taken in one order.
"""

from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.ensemble.scores import Scores
from bagwood.store.run import Run
from bagwood.store.writing.access import StoreAccess
from bagwood.tasks.base import Tally
from bagwood_cluster.tasks import Batch, Runner, TaskCall

Counted = tuple[Tally, NDArray[np.float64]]


@dataclass(frozen=True)
class _CountInputs:
    store: Run | StoreAccess
    n_trees: int
    truth: dict[str, NDArray[Any]]
    centre: dict[str, float]


def _count_votes(inputs: _CountInputs, side: str, rows: slice) -> Counted | None:
    """None on a worker that does not see the store."""
    run = inputs.store.open() if isinstance(inputs.store, StoreAccess) else inputs.store
    if run is None:
        return None
    truth = inputs.truth[side][rows]
    tally = run.manifest.task.tally(len(truth))
    losses = []
    for block, count in run.manifest.layout.blocks(inputs.n_trees):
        votes = run.read_votes(side, block, count, rows)
        trees = run.trees_to_count(votes, block, count)
        losses.append(tally.add(votes, truth, inputs.centre[side], trees))
    return tally, np.concatenate(losses)


def reduce_votes(
    run: Run, n_trees: int, runner: Runner, access: StoreAccess | None = None
) -> dict[str, Scores]:
    """The answer of the first `n_trees`, by side. A remote runner needs the `access`."""
    if not run.has_votes:
        return run.kept_scores(n_trees)
    manifest, shares = run.manifest, run.manifest.vote_chunks
    scored_rows = {side: run.scored_rows(side) for side in manifest.sides}
    truth = {side: known.truth for side, known in scored_rows.items()}
    centre = {side: manifest.task.centre(values) for side, values in truth.items()}
    tasks = [
        Batch(TaskCall("count-votes", i, _count_votes, share)) for i, share in enumerate(shares)
    ]
    here = _CountInputs(run, n_trees, truth, centre)
    counted = {}
    if tasks:
        with (
            runner.share(_CountInputs(access or run, n_trees, truth, centre)) as shared,
            closing(runner.run(shared, tasks)) as results,
        ):
            for batch, result in results:
                counted[batch.final.index] = result or _count_votes(here, *batch.final.args)
    scores = {}
    for side, known in scored_rows.items():
        parts: list[Any] = [counted[i] for i, share in enumerate(shares) if share[0] == side]
        (first, *later), losses = zip(*parts, strict=True)
        tally = first.followed_by(later)
        scores[side] = Scores(tally, known.truth, known.rows, np.add.reduce(losses))
    return scores
