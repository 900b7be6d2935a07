"""Estimates of the memory that a run needs."""

from trainer.engine import plan
from trainer.engine.job import Job
from trainer.ensemble.settings import Settings
from trainer.store.manifest import Manifest


def worker_bytes(job: Job, manifest: Manifest, n_draws: int, threads: int) -> int:
    """What a worker would hold if each tree made `n_draws`."""
    drawn, voters = job.sampler.rows_in(n_draws), sum(manifest.side_rows.values())
    shape = with_copies(job.settings, drawn), manifest.n_features
    tree = job.settings.learner.tree_bytes(*shape, job.voting.n_classes)
    block = plan.plan_layout(job.settings, job.voting, *shape, voters).block_trees
    return (
        job.source.worker_bytes(drawn, threads)
        + job.lesson.y.nbytes
        + (0 if job.test is None else job.test.nbytes)
        + threads * (tree + 3 * block * voters * job.voting.bytes_per_vote)
    )


def with_copies(settings: Settings, n_rows: int) -> int:
    return int(n_rows * (settings.image.rows_per_image if settings.image else 1))
