"""Decisions that need no cluster and no store: block sizes, what is left to grow, what fits."""

from collections.abc import Callable
from dataclasses import dataclass

from bagwood.ensemble.importance import PERMUTATION_FIELD
from bagwood.ensemble.settings import Settings
from bagwood.errors import BagwoodError
from bagwood.store.manifest import Layout
from bagwood.tasks.base import Task
from bagwood_cluster.tasks import Capacity

_BLOCK_SECONDS = 2.0
_BLOCK_BYTES = 2**24
_TREE_BYTES_PER_ROW = 20
"""The size of a full-depth regression tree, which is the largest kind."""
_MOST_BLOCK_TREES = 50
_LEAST_OOB_ROWS = 100_000
_PROCESS_BYTES = 200 * 2**20
"""Python, Dask and Numba in an idle worker."""
USABLE_MEMORY = 0.8
"""Above this share of its limit, a Dask worker pauses."""


@dataclass(frozen=True)
class MissingTrees:
    """The `trees` that a block lacks, which go after the `kept` trees that it has."""

    block: int
    kept: int
    trees: range


def plan_layout(
    settings: Settings, task: Task, rows_per_tree: int, n_features: int, voting_rows: int
) -> Layout:
    """Slow or large trees get small blocks, so that a crash costs seconds and a block is small."""
    seconds = settings.learner.tree_seconds(rows_per_tree, n_features)
    size = voting_rows * task.bytes_per_vote + _TREE_BYTES_PER_ROW * rows_per_tree
    trees = int(max(1, min(_MOST_BLOCK_TREES, _BLOCK_SECONDS / seconds, _BLOCK_BYTES / size)))
    row_bytes = max(trees * task.bytes_per_vote, 8 * task.n_classes)
    fields = settings.learner.fields(task)
    if settings.permutation_importance:
        fields = {**fields, PERMUTATION_FIELD: "float64"}
    return Layout(
        block_trees=trees,
        vote_rows=max(256, min(2**17, 2**22 // row_bytes)),
        model_chunk=min(2**19, max(2**10, 1 << (trees * rows_per_tree // 8).bit_length())),
        fields=fields,
    )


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


def check_memory(
    capacity: Capacity, need: Callable[[int, int], int], n_draws: int, remote: bool
) -> None:
    """`need(draws per tree, threads)` is what a worker holds, in bytes."""
    if capacity.worker_memory is None:
        return
    threads, limit = capacity.worker_threads, capacity.worker_memory
    room = limit * USABLE_MEMORY - _PROCESS_BYTES
    needed = need(n_draws, threads)
    if needed <= room:
        return
    enough = f"{(needed + _PROCESS_BYTES) / USABLE_MEMORY / 1e9 + 0.05:.1f} GB"
    remedies = [f"give each worker {enough} (--memory-limit)" if remote else f"find {enough}"]
    if threads > 1 and need(n_draws, 1) <= room:
        remedies.append("use one thread (--threads 1)")
    round_sizes = [digits * 10**power for power in range(9) for digits in range(10, 100, 5)]
    if fitting := [n for n in round_sizes if n < n_draws and need(n, threads) <= room]:
        remedies.append(f"grow each tree on fewer rows (--max-samples {fitting[-1]})")
    raise BagwoodError(
        f"This run cannot fit in {limit / 1e9:.2f} GB of memory: {', or '.join(remedies)}."
    )
