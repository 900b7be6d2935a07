"""Estimates of the memory that a run needs."""

from collections.abc import Callable

from bagwood.engine.job import TreeJob
from bagwood.engine.planning import plan
from bagwood.errors import BagwoodError
from bagwood.store.manifest import Manifest
from bagwood_cluster.machine import memory_limit
from bagwood_cluster.tasks import Capacity, Runner

_PROCESS_BYTES = 200 * 2**20
"""Python, Dask and Numba in an idle worker."""
_USABLE_MEMORY = 0.8
"""Above this share of its limit, a Dask worker pauses."""
_TRAVELLING_VOTE_BYTES = 8
"""A regression's value, or at most a class and a leaf, for each target."""
_TABLE_COPIES, _SCORE_COPIES = 3, 5
"""Each recipe lays out the table for itself, and a round holds its scores before and after."""


def check_run_fits(job: TreeJob, manifest: Manifest, runner: Runner, stored: bool) -> None:
    """Refuses a run that would fill the driver's memory, or a worker's."""
    # The driver holds each row's totals, and then its shares or a copy of the totals.
    n_rows, task = sum(manifest.side_rows.values()), manifest.task
    sums = n_rows * (task.bytes_per_tally + 8 * task.n_classes)
    if sums > _USABLE_MEMORY * memory_limit():
        raise BagwoodError(
            f"Adding up the votes on {n_rows:,} rows for {task.n_classes or 1:,} classes takes "
            f"{sums / 1e9:.1f} GB, and this machine has {memory_limit() / 1e9:.1f} GB. Do without "
            "out-of-bag results (oob_score=False, or --no-oob), or merge the rare classes."
        )

    def need(n_draws: int, threads: int) -> int:
        return worker_bytes(job, manifest, n_draws, threads, stored) + sums * (not runner.remote)

    check_memory(runner.capacity(), need, job.sampler.n_draws, runner.remote)


def check_chains_fit(job: TreeJob, manifest: Manifest, runner: Runner, n_chains: int) -> None:
    """The same for an automatic forest, whose driver holds each chain's scores of all the rows."""
    n_rows, capacity = manifest.n_rows, runner.capacity()
    per_task = job.settings.learner.tree_bytes(n_rows, manifest.n_features, manifest.task)
    table = _TABLE_COPIES * job.source.worker_bytes(n_rows, capacity.worker_threads)
    worker = table + min(capacity.worker_threads, n_chains) * per_task + _PROCESS_BYTES
    driver = _SCORE_COPIES * n_chains * n_rows * manifest.task.bytes_per_tally
    needs = [("This machine", driver + worker * (not runner.remote), memory_limit())]
    for who, need, limit in [*needs, ("A worker", worker, capacity.worker_memory)]:
        if limit and need > _USABLE_MEMORY * limit:
            raise BagwoodError(
                f"{who} would need {need / _USABLE_MEMORY / 1e9:.1f} GB for the automatic forest, "
                f"and has {limit / 1e9:.1f} GB. Find more memory, or train a plain forest, which "
                "can take a table of any size with max_samples (--max-samples)."
            )


def check_memory(
    capacity: Capacity, need: Callable[[int, int], int], n_draws: int, remote: bool
) -> None:
    """`need(draws per tree, threads)` is what a worker holds, in bytes."""
    if capacity.worker_memory is None:
        return
    threads, limit = capacity.worker_threads, capacity.worker_memory
    room = limit * _USABLE_MEMORY - _PROCESS_BYTES
    needed = need(n_draws, threads)
    if needed <= room:
        return
    enough = f"{(needed + _PROCESS_BYTES) / _USABLE_MEMORY / 1e9 + 0.05:.1f} GB"
    remedies = [f"give each worker {enough} (--memory-limit)" if remote else f"find {enough}"]
    if threads > 1 and need(n_draws, 1) <= room:
        remedies.append("use one thread (--threads 1)")
    round_sizes = [digits * 10**power for power in range(9) for digits in range(10, 100, 5)]
    if fitting := [n for n in round_sizes if n < n_draws and need(n, threads) <= room]:
        remedies.append(f"grow each tree on fewer rows (--max-samples {fitting[-1]})")
    raise BagwoodError(
        f"This run cannot fit in {limit / 1e9:.2f} GB of memory: {', or '.join(remedies)}."
    )


def worker_bytes(job: TreeJob, manifest: Manifest, n_draws: int, threads: int, stored: bool) -> int:
    """What a worker would hold if each tree made `n_draws`."""
    drawn, voters = job.sampler.rows_in(n_draws), sum(manifest.side_rows.values())
    shape = job.settings.with_copies(drawn), manifest.n_features
    tree = job.settings.learner.tree_bytes(*shape, manifest.task)
    block = plan.plan_layout(job.settings, manifest.task, *shape, voters).block_trees
    per_vote = plan.stored_vote_bytes(manifest.task)
    per_vote = (
        per_vote if stored else min(per_vote, _TRAVELLING_VOTE_BYTES * manifest.task.n_targets)
    )
    return (
        job.source.worker_bytes(drawn, threads)
        + job.spec.y.nbytes
        + (0 if job.test is None else job.test.nbytes)
        + threads * (tree + 3 * block * voters * per_vote)
    )
