"""Decisions that need no cluster and no store: block sizes, what is left to grow, what fits."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass

from cluster.tasks import Capacity
from trainer.ensemble.importance import PERMUTATION_FIELD
from trainer.ensemble.settings import Settings
from trainer.ensemble.votes import Voting
from trainer.errors import BagwoodError
from trainer.store.manifest import Layout

_BLOCK_SECONDS = 2.0
_BLOCK_BYTES = 2**24
_TREE_BYTES_PER_ROW = 20
"""Of a full-depth regression tree, the largest kind."""
_MOST_BLOCK_TREES = 50
_LEAST_OOB_ROWS = 100_000
_PROCESS_BYTES = 200 * 2**20
"""Python, Dask and Numba in an idle worker."""
_USABLE_MEMORY = 0.8
"""Above this share of its limit, a Dask worker pauses."""


@dataclass(frozen=True)
class Step:
    """Grow `trees`, and commit them after the `kept` that the block has."""

    block: int
    kept: int
    trees: range


def plan_layout(
    settings: Settings, voting: Voting, rows_per_tree: int, n_features: int, voting_rows: int
) -> Layout:
    """Slow or large trees get small blocks, so that a crash costs seconds and a block is small."""
    seconds = settings.learner.tree_seconds(rows_per_tree, n_features)
    size = voting_rows * voting.bytes_per_vote + _TREE_BYTES_PER_ROW * rows_per_tree
    trees = int(max(1, min(_MOST_BLOCK_TREES, _BLOCK_SECONDS / seconds, _BLOCK_BYTES / size)))
    row_bytes = max(trees * voting.bytes_per_vote, 8 * voting.n_classes)
    fields = settings.learner.fields(voting.n_classes)
    if settings.permutation_importance:
        fields = {**fields, PERMUTATION_FIELD: "float64"}
    return Layout(
        block_trees=trees,
        vote_rows=max(256, min(2**17, 2**22 // row_bytes)),
        model_chunk=min(2**19, max(2**10, 1 << (trees * rows_per_tree // 8).bit_length())),
        fields=fields,
    )


def oob_row_count(n_rows: int, rows_per_tree: int) -> int:
    """A tree of a small sample would spend all its time voting on a huge table."""
    return min(n_rows, max(_LEAST_OOB_ROWS, 4 * rows_per_tree))


def missing_steps(layout: Layout, n_trees: int, sound: dict[int, int]) -> list[Step]:
    steps = []
    for block, count in layout.blocks(n_trees):
        first, kept = block * layout.block_trees, sound.get(block, 0)
        if kept < count:
            steps.append(Step(block, kept, range(first + kept, first + count)))
    return steps


def check_memory(
    capacity: Capacity,
    need: Callable[[int, int, bool], int],
    rows_per_tree: int,
    n_rows: int,
    subsampled: bool,
) -> None:
    """`need(rows per tree, threads, subsampled)` is what a worker holds, in bytes."""
    if capacity.worker_memory is None:
        return
    threads, limit = capacity.worker_threads, capacity.worker_memory
    room = limit * _USABLE_MEMORY - _PROCESS_BYTES
    needed = need(rows_per_tree, threads, subsampled)
    if needed <= room:
        return
    enough = (needed + _PROCESS_BYTES) / _USABLE_MEMORY
    remedies = [f"give each worker {enough / 1e9 + 0.05:.1f} GB (--memory-limit)"]
    if threads > 1 and need(rows_per_tree, 1, subsampled) <= room:
        remedies.append("use one thread per worker (--threads 1)")
    sizes = range(1, min(rows_per_tree, n_rows))
    fits = bisect_left(sizes, True, key=lambda rows: need(rows, threads, True) > room)
    if fits >= 100:
        rounded = int(str(fits)[:2].ljust(len(str(fits)), "0"))
        remedies.append(f"grow each tree on fewer rows (--max-samples {rounded})")
    raise BagwoodError(
        f"This run cannot fit in a worker's {limit / 1e9:.2f} GB of memory: "
        f"{', or '.join(remedies)}."
    )
