"""The bodies of the tasks that grow and commit trees."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bagwood.engine.job import Job
from bagwood.engine.plan import Step
from bagwood.errors import BagwoodError
from bagwood.store.access import Ticket
from bagwood.store.run import Block
from bagwood.tasks.base import Ballot, part_of
from bagwood.trees import Tree
from bagwood_cluster.tasks import Batch, Task

Grown = tuple[Tree, dict[str, Ballot]]


@dataclass(frozen=True)
class Assignment:
    job: Job
    ticket: Ticket | None
    """None for a run with no store."""
    glimpses: dict[str, NDArray[np.int64]]
    """The rows of each side whose votes the driver wants, to show progress."""


@dataclass(frozen=True)
class Committed:
    glimpse: dict[str, Ballot]
    unwritten: Block | None
    """From a worker that cannot write to the store. The driver commits it."""


def batches(steps: list[Step], trees_per_task: int) -> Iterator[Batch]:
    for step in steps:
        packs = (
            step.trees[i : i + trees_per_task] for i in range(0, len(step.trees), trees_per_task)
        )
        yield Batch(
            Task("commit-block", step.block, commit_block, (step.block, step.kept)),
            [Task("grow-tree", pack.start, grow_trees, (pack.start, pack.stop)) for pack in packs],
        )


def grow_trees(assignment: Assignment, first: int, end: int) -> list[Grown]:
    return [assignment.job.grow(index) for index in range(first, end)]


def commit_block(
    assignment: Assignment, block: int, kept: int, packs: list[list[Grown]]
) -> Committed:
    grown = [tree for pack in packs for tree in pack]
    content = Block.of([tree for tree, _ in grown], [ballots for _, ballots in grown])
    task = assignment.job.lesson.task
    glimpse = {
        side: task.as_stored(content.trees, part_of(content.ballots[side], rows))
        for side, rows in assignment.glimpses.items()
    }
    run = assignment.ticket.redeem() if assignment.ticket else None
    if run is not None:
        # The driver may be able to write where this worker cannot. If not, it says why.
        with suppress(BagwoodError):
            run.commit(block, kept, content)
            return Committed(glimpse, None)
    return Committed(glimpse, content)
