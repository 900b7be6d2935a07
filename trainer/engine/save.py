"""Writes a finished run into a store."""

from cluster.threads import ThreadRunner
from trainer.engine.driver import Address
from trainer.engine.plan import missing_steps
from trainer.engine.reduce import reduce_votes
from trainer.errors import BagwoodError
from trainer.store.claim import claim
from trainer.store.location import Location
from trainer.store.run import Run


def save_run(source: Run, n_trees: int, address: Address) -> None:
    """The place must be empty, or hold no more than the first `n_trees` of this same run."""
    manifest = source.manifest
    with claim(Location(address), manifest) as held:
        run = held.run
        if run.finished > n_trees or run.manifest.layout != manifest.layout:
            raise BagwoodError(
                f"{run.name} already holds {run.finished:,} trees of this forest; save elsewhere."
            )
        sound = held.begin(n_trees, {side: source.answers(side) for side in manifest.sides})
        for step in missing_steps(manifest.layout, n_trees, sound):
            run.write_block(step.block, source.read_block(step.block, step.kept + len(step.trees)))
        run.finish(n_trees, reduce_votes(source, n_trees, ThreadRunner(1)))
