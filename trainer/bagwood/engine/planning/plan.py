"""Decisions that need no cluster and no store: sizes of blocks and tasks, and what to grow."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from bagwood.ensemble.importance import PERMUTATION_FIELD
from bagwood.ensemble.settings import Settings
from bagwood.store.manifest import Layout
from bagwood.tasks.base import Task
from bagwood_cluster.tasks import Capacity

_BLOCK_SECONDS = 2.0
_BLOCK_BYTES = 2**24
_TREE_BYTES_PER_ROW = 20
"""The size of a full-depth regression tree, which is the largest kind."""
_MOST_BLOCK_TREES = 50
_SUMMED_BLOCK_TREES = 100
_LEAST_OOB_ROWS = 100_000
_COUNTING_TASKS, _LEAST_COUNTED_ROWS = 16, 4096
_JOINED_SECONDS_PER_THREAD, _MOST_JOINED_SECONDS = 0.08, 10.0
"""Blocks share a task up to that length, at which a cluster ends about 12 tasks a second."""
_LEAST_JOINED_SECONDS, _LAST_TASKS = 1.0, 3
"""A small cluster's tasks are that long too, as long as each thread has that many left to do."""
_JOINED_BYTES, _JOINED_MEMORY_SHARE = 2 * _BLOCK_BYTES, 1 / 32
"""A thread may hold four times a task's trees: its result, a pickle, and two that wait."""
_MANY_THREADS, _BLOCKS_TO_STAGGER = 16, 3
_LEAST_TASK_SECONDS = 0.02
"""A task costs Dask about a tenth of this."""
_LEAST_TASK_INTERVAL = 0.006
"""The scheduler takes up to a third of this for a task, however many threads there are."""


@dataclass(frozen=True)
class MissingTrees:
    """The `trees` that a block lacks, which go after the `kept` trees that it has."""

    block: int
    kept: int
    trees: range


def tree_seconds(settings: Settings, task: Task, rows_per_tree: int, n_features: int) -> float:
    return settings.learner.tree_seconds(rows_per_tree, n_features) * task.n_targets


def plan_layout(
    settings: Settings, task: Task, rows_per_tree: int, n_features: int, voting_rows: int
) -> Layout:
    """Slow or large trees get small blocks, so that a crash costs seconds and a block is small."""
    if settings.learner.adds_scores:  # Its trees are small, and are written when all are known.
        return Layout(_SUMMED_BLOCK_TREES, 2**17, 2**16, settings.learner.fields(task))
    seconds = tree_seconds(settings, task, rows_per_tree, n_features)
    size = stored_bytes(task, rows_per_tree, voting_rows)
    trees = int(max(1, min(_MOST_BLOCK_TREES, _BLOCK_SECONDS / seconds, _BLOCK_BYTES / size)))
    row_bytes = max(trees * stored_vote_bytes(task), 8 * task.n_classes)
    vote_rows = max(256, min(2**17, 2**22 // row_bytes))
    if task.n_classes:  # Counts of classes come out the same however the rows are shared out.
        vote_rows = min(vote_rows, max(_LEAST_COUNTED_ROWS, -(-voting_rows // _COUNTING_TASKS)))
    fields = settings.learner.fields(task)
    if settings.permutation_importance:
        fields = {**fields, PERMUTATION_FIELD: "float64"}
    return Layout(
        block_trees=trees,
        vote_rows=vote_rows,
        model_chunk=min(2**19, max(2**10, 1 << (trees * rows_per_tree // 8).bit_length())),
        fields=fields,
        mixed_leaves=_stores_leaves(task),
    )


def stored_bytes(task: Task, rows_per_tree: int, voting_rows: int) -> int:
    """About the most that a tree and its votes take, before they are compressed."""
    tree_bytes = (_TREE_BYTES_PER_ROW + 8 * (task.n_targets - 1)) * rows_per_tree
    return voting_rows * stored_vote_bytes(task) + tree_bytes


def stored_vote_bytes(task: Task) -> int:
    return task.vote_dtypes["votes"].itemsize + 4 if _stores_leaves(task) else task.bytes_per_vote


def _stores_leaves(task: Task) -> bool:
    return task.soft and task.n_targets == 1


def oob_row_count(n_rows: int, rows_per_tree: int) -> int:
    """How many rows to score. A small tree would spend all its time voting on a huge table."""
    return min(n_rows, max(_LEAST_OOB_ROWS, 4 * rows_per_tree))


def is_subsample(n_rows: int, rows_per_tree: int) -> bool:
    """Whether a tree had better read its own rows than have a worker hold the whole table."""
    return 2 * rows_per_tree <= n_rows


def missing_trees(layout: Layout, n_trees: int, sound: dict[int, int]) -> list[MissingTrees]:
    steps = []
    for block, count in layout.blocks(n_trees):
        first, kept = block * layout.block_trees, sound.get(block, 0)
        if kept < count:
            steps.append(MissingTrees(block, kept, range(first + kept, first + count)))
    return steps


def packed_for_threads(
    steps: list[MissingTrees], threads: int, tree_seconds: float
) -> Iterator[tuple[list[MissingTrees], int]]:
    """As `packed`, for threads of this process. There a task costs little, so it stays short."""
    left = sum(len(step.trees) for step in steps)
    for step in steps:
        yield (
            [step],
            max(1, int(min(_LEAST_TASK_SECONDS / tree_seconds, left / threads / _LAST_TASKS))),
        )
        left -= len(step.trees)


def packed(
    steps: list[MissingTrees], capacity: Capacity, tree_seconds: float, tree_bytes: int
) -> Iterator[tuple[list[MissingTrees], int]]:
    """Yields one step, or several that share a task, with the number of trees in each task.

    On a large cluster the first steps are each cut in two at another place, so that the threads do
    not all turn to the store at once. The tasks shrink near the end, so that all end together.
    """
    waiting, left = deque(steps), sum(len(step.trees) for step in steps)
    threads = capacity.threads
    memory = (capacity.worker_memory or math.inf) / capacity.worker_threads
    most_joined = min(_JOINED_BYTES, _JOINED_MEMORY_SHARE * memory) / tree_bytes
    least = max(_LEAST_TASK_SECONDS, _LEAST_TASK_INTERVAL * threads) / tree_seconds
    seconds = min(_JOINED_SECONDS_PER_THREAD * threads, _MOST_JOINED_SECONDS)
    if threads >= _MANY_THREADS and len(steps) >= _BLOCKS_TO_STAGGER * threads:
        for rank in range(threads // 2):
            count = len(waiting[0].trees)
            yield [waiting.popleft()], math.ceil(count * (0.5 + rank / threads))
            left -= count
    while waiting:
        most = max(math.ceil(least), left // threads)
        own = left * tree_seconds / threads  # No task takes it all, since threads differ in speed.
        length = max(min(seconds, 0.8 * own), min(_LEAST_JOINED_SECONDS, own / _LAST_TASKS))
        room = min(length / tree_seconds, most_joined)
        group = [waiting.popleft()]
        count = len(group[0].trees)
        while waiting and count + len(waiting[0].trees) <= room:
            group.append(waiting.popleft())
            count += len(group[-1].trees)
        yield group, math.ceil(count / math.ceil(count / most))
        left -= count
