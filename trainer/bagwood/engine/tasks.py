"""The bodies of the tasks that grow and commit trees."""

import time
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bagwood.engine.job import TreeJob
from bagwood.engine.plan import MissingTrees
from bagwood.errors import BagwoodError
from bagwood.store.access import StoreAccess
from bagwood.store.run import VotedBlock
from bagwood.tasks.base import Votes, part_of
from bagwood.trees import Tree
from bagwood_cluster.tasks import Batch, TaskCall

Grown = tuple[Tree, dict[str, Votes]]
Pack = tuple[list[Grown], float]
"""The trees of one task, and the seconds that they took."""


@dataclass(frozen=True)
class SharedInputs:
    """What every task of a run reads. Each worker receives it once."""

    job: TreeJob
    watched_rows: dict[str, NDArray[np.int64]]
    """The rows of each side whose votes the driver wants, to show progress."""


@dataclass(frozen=True)
class Committed:
    """What the driver hears of a finished block."""

    watched_votes: dict[str, Votes]
    unwritten: VotedBlock | None
    """A block that the worker could not write to the store, which the driver then commits."""
    seconds: float
    """The time that the block's tasks took."""


def batch(step: MissingTrees, trees_per_task: int, access: StoreAccess | None) -> Batch:
    """The tasks of one block. With no `access`, the block goes to the driver."""
    trees, place = step.trees, (access, step.block, step.kept)
    if 1 < len(trees) <= trees_per_task:  # Its trees then never travel between tasks.
        return Batch(TaskCall("grow-block", step.block, grow_block, (*place, trees)))
    packs = (trees[i : i + trees_per_task] for i in range(0, len(trees), trees_per_task))
    return Batch(
        TaskCall("commit-block", step.block, commit_block, place),
        [TaskCall("grow-tree", pack.start, grow_trees, (pack.start, pack.stop)) for pack in packs],
    )


def grow_block(
    inputs: SharedInputs, access: StoreAccess | None, block: int, kept: int, trees: range
) -> Committed:
    return commit_block(inputs, access, block, kept, [grow_trees(inputs, trees.start, trees.stop)])


def grow_trees(inputs: SharedInputs, first: int, end: int) -> Pack:
    started = time.perf_counter()
    grown = [inputs.job.grow(index) for index in range(first, end)]
    return grown, time.perf_counter() - started


def commit_block(
    inputs: SharedInputs,
    access: StoreAccess | None,
    block: int,
    kept: int,
    packs: list[Pack],
) -> Committed:
    started = time.perf_counter() - sum(seconds for _, seconds in packs)
    grown = [tree for pack, _ in packs for tree in pack]
    content = VotedBlock.of([tree for tree, _ in grown], [votes for _, votes in grown])
    task = inputs.job.spec.task
    watched_votes = {
        side: task.as_stored(content.trees, part_of(content.votes[side], rows))
        for side, rows in inputs.watched_rows.items()
    }
    run, written = access.open() if access else None, False
    if run is not None:
        # The driver may be able to write where this worker cannot. If not, it says why.
        with suppress(BagwoodError):
            run.commit(block, kept, content)
            written = True
    return Committed(watched_votes, None if written else content, time.perf_counter() - started)
