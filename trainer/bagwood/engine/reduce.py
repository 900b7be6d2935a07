"""The reducer: streams the stored votes and counts them.

Tasks share out the rows, never the trees, so each row's sums are taken in one order.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from threading import Event
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.ensemble.scores import Scores
from bagwood.errors import BagwoodError
from bagwood.store.run import Run
from bagwood.store.writing.access import StoreAccess
from bagwood.tasks.base import Tally
from bagwood_cluster.tasks import Batch, Runner, TaskCall
from bagwood_cluster.threads import ThreadRunner

Counted = tuple[Tally, NDArray[np.float64]]


@dataclass(frozen=True)
class _CountInputs:
    store: Run | StoreAccess
    n_trees: int
    truth: dict[str, NDArray[Any]]
    centre: dict[str, float]
    await_block: Callable[[int], None] | None


def _count_votes(inputs: _CountInputs, side: str, rows: slice) -> Counted | None:
    """None on a worker that does not see the store."""
    run = inputs.store.open() if isinstance(inputs.store, StoreAccess) else inputs.store
    if run is None:
        return None
    truth = inputs.truth[side][rows]
    tally = run.manifest.task.tally(len(truth))
    losses = []
    for block, count in run.manifest.layout.blocks(inputs.n_trees):
        if inputs.await_block:
            inputs.await_block(block)
        votes = run.read_votes(side, block, count, rows)
        trees = run.trees_to_count(votes, block, count)
        losses.append(tally.add(votes, truth, inputs.centre[side], trees))
    return tally, np.concatenate(losses)


def reduce_votes(
    run: Run,
    n_trees: int,
    runner: Runner,
    access: StoreAccess | None = None,
    await_block: Callable[[int], None] | None = None,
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
    here = _CountInputs(run, n_trees, truth, centre, await_block)
    counted = {}
    if tasks:
        with (
            runner.share(replace(here, store=access or run)) as shared,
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


class EarlyCount:
    """Counts on the driver while the trees grow, so that no worker waits for it at the end."""

    def __init__(self, run: Run, n_trees: int, missing_blocks: Iterable[int]) -> None:
        self._missing, self._is_closed = {block: Event() for block in missing_blocks}, False
        runner, self._pool = ThreadRunner(len(run.manifest.vote_chunks)), ThreadPoolExecutor(1)
        self._scores = self._pool.submit(reduce_votes, run, n_trees, runner, None, self._await)

    def committed(self, block: int) -> None:
        self._missing[block].set()

    def scores(self) -> dict[str, Scores] | None:
        """None if it could not read a block, as on NFS, where a new file may show only later."""
        with suppress(BagwoodError):
            return self._scores.result()
        return None

    def close(self) -> None:
        self._is_closed = True
        for block in self._missing:
            self.committed(block)
        self._pool.shutdown()

    def _await(self, block: int) -> None:
        if block in self._missing:
            self._missing[block].wait()
        if self._is_closed:
            raise CancelledError
