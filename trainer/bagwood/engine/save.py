"""Writes a fitted model into a store."""

from itertools import islice

from bagwood.engine.calibrate import calibration_record
from bagwood.engine.driver import Address
from bagwood.engine.reduce import reduce_votes
from bagwood.errors import BagwoodError
from bagwood.store import format as fmt
from bagwood.store.audit import audit
from bagwood.store.location import RunLocation
from bagwood.store.run import Run, VotedBlock
from bagwood.store.writing.claim import claim
from bagwood.trees import TreeBlock
from bagwood_cluster.threads import ThreadRunner


def save_run(source: Run, n_trees: int, address: Address, alone: bool = False) -> None:
    """Writes the trees and their summed out-of-bag votes, but no target and no tree's own votes.

    The model `alone` has nothing for each row: neither those sums, nor empty arrays of votes.
    The place must be empty, or hold no more than the first `n_trees` of this same run.
    """
    manifest = source.manifest
    with claim(RunLocation(address), manifest) as held:
        run = held.run
        if run.finished > n_trees:
            raise BagwoodError(
                f"{run.name} already holds {run.finished:,} trees of this forest; save elsewhere."
            )
        if run.finished == n_trees and not audit(run).damage:
            return
        if any(fmt.side_path(side, "truth") in run.checksums for side in manifest.sides):
            raise BagwoodError(
                f"{run.name} holds this forest's training run, with its targets and votes. Save "
                "elsewhere, or extend that run by fitting with it as the store."
            )
        scores = {} if alone else reduce_votes(source, n_trees, ThreadRunner(1))
        run.saved, run.calibration = bool(manifest.sides), calibration_record(source, n_trees)
        run.choices = source.choices
        run.lay_out(n_trees, {}, for_votes=not alone and not manifest.task.adds_scores)
        # A model that an earlier release saved there keeps its own size of block.
        trees = (t for block in manifest.layout.blocks(n_trees) for t in source.read_trees(*block))
        for block, count in run.manifest.layout.blocks(n_trees):
            run.write_block(block, VotedBlock(TreeBlock.of(list(islice(trees, count))), {}))
        held.finish(n_trees, {"oob": scores["oob"]} if "oob" in scores else {})
