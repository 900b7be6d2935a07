"""The bodies of the tasks that grow and commit trees."""

import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bagwood.engine.job import TreeJob
from bagwood.engine.planning.plan import MissingTrees
from bagwood.errors import BagwoodError
from bagwood.store.run import VotedBlock
from bagwood.store.writing.access import StoreAccess
from bagwood.tasks.base import Votes, part_of
from bagwood_cluster.tasks import Batch, TaskCall

Pack = tuple[VotedBlock, float]
"""The trees of one task with their votes, and the seconds that they took."""


@dataclass(frozen=True)
class SharedInputs:
    """What every task of a run reads. Each worker receives it once."""

    job: TreeJob
    watched_rows: dict[str, NDArray[np.int64]]
    """The rows of each side whose votes the driver wants, to show progress."""


class Place(NamedTuple):
    """Some trees to grow, and how to store them. With no `access`, they go to the driver."""

    step: MissingTrees
    access: StoreAccess | None


@dataclass(frozen=True)
class Committed:
    """What the driver hears of a finished block."""

    step: MissingTrees
    watched_votes: dict[str, Votes]
    unwritten: VotedBlock | None
    """A block that the worker could not write to the store, which the driver then commits."""
    seconds: float
    """The time that the block's tasks took."""


def batch(places: Sequence[Place], trees_per_task: int) -> Batch:
    """The tasks of one block, or the one task of several. Its result is a list of `Committed`."""
    step = places[0].step
    if len(places) > 1 or 1 < len(step.trees) <= trees_per_task:
        # The trees then never travel between tasks.
        return Batch(TaskCall("grow-block", step.block, grow_blocks, (places,)))
    packs = (step.trees[i : i + trees_per_task] for i in range(0, len(step.trees), trees_per_task))
    return Batch(
        TaskCall("commit-block", step.block, commit_block, (places[0],)),
        [TaskCall("grow-tree", pack.start, grow_trees, (pack,)) for pack in packs],
    )


def grow_blocks(inputs: SharedInputs, places: Sequence[Place]) -> list[Committed]:
    """Each block is stored while the next one grows, so a slow store holds up only the last."""
    commits: list[Future[Committed]] = []
    with ThreadPoolExecutor(1) as pool:
        for place in places[:-1]:
            grown = grow_trees(inputs, place.step.trees)
            commits.append(pool.submit(_commit, inputs, place, *grown))
        last = grow_trees(inputs, places[-1].step.trees)
    return [*(commit.result() for commit in commits), _commit(inputs, places[-1], *last)]


def grow_trees(inputs: SharedInputs, indices: range) -> Pack:
    started = time.perf_counter()
    return inputs.job.grow(indices), time.perf_counter() - started


def commit_block(inputs: SharedInputs, place: Place, packs: list[Pack]) -> list[Committed]:
    parts, seconds = zip(*packs, strict=True)
    return [_commit(inputs, place, VotedBlock.joined(parts), sum(seconds))]


def _commit(inputs: SharedInputs, place: Place, content: VotedBlock, seconds: float) -> Committed:
    task, (step, access), started = inputs.job.spec.task, place, time.perf_counter()
    watched_votes = {
        side: task.as_stored(content.trees, part_of(content.votes[side], rows))
        for side, rows in inputs.watched_rows.items()
    }
    run, written = access.open() if access else None, False
    if run is not None:
        # The driver may be able to write where this worker cannot. If not, it says why.
        with suppress(BagwoodError):
            run.commit(step.block, step.kept, content)
            written = True
    seconds += time.perf_counter() - started
    return Committed(step, watched_votes, None if written else content, seconds)
