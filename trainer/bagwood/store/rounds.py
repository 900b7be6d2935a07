"""The finished rounds of an automatic forest that is still growing, kept so that it can resume.

They form a run of their own in the folder `rounds`, with a block for each round. It is removed
once the chosen trees are in the model.
"""

from contextlib import suppress
from dataclasses import replace

from bagwood.errors import DamagedRunError
from bagwood.learners.binary import binary_fields
from bagwood.store import format as fmt
from bagwood.store.location import RunLocation
from bagwood.store.run import VotedBlock
from bagwood.store.stored import StoredRun, open_run
from bagwood.store.writing.claim import Claim
from bagwood.trees import Tree, TreeBlock

_FOLDER = "rounds"


class StoredRounds:
    def __init__(self, held: Claim, trees_per_round: int, most_rounds: int) -> None:
        manifest, self._held, self._size = held.run.manifest, held, trees_per_round
        fields = binary_fields("float64")
        layout = replace(manifest.layout, block_trees=trees_per_round, fields=fields)
        manifest = replace(manifest, layout=layout, side_rows=dict.fromkeys(manifest.side_rows, 0))
        vars(manifest)["identity"] = held.run.manifest.identity
        self._run = StoredRun(_location(held.run), manifest, {})
        self._run.lay_out(trees_per_round * most_rounds, {}, for_votes=False)

    def read(self, number: int) -> list[Tree] | None:
        """None if that round is missing or damaged."""
        with suppress(DamagedRunError):
            return list(self._run.read_trees(number, self._size))
        return None

    def write(self, number: int, trees: list[Tree]) -> None:
        self._held.check()
        # Only the splits are kept, since resuming fits the leaves again.
        shapes = [tree | {"leaf_value": 0.0 * tree["leaf_weight"].astype(float)} for tree in trees]
        self._run.write_block(number, VotedBlock(TreeBlock.of(shapes), {}))


def trees_in_rounds(run: StoredRun) -> int:
    """How many trees an unfinished automatic forest has grown."""
    if not run.location.below(f"{_FOLDER}/{fmt.LEDGER}/c"):
        return 0
    rounds = open_run(_location(run).url)
    return len(rounds.recorded_blocks()) * rounds.manifest.layout.block_trees


def remove_rounds(run: StoredRun) -> None:
    with run.location.access("write to"), suppress(FileNotFoundError):
        run.location.files.rm(f"{run.location.root}/{_FOLDER}", recursive=True)


def _location(run: StoredRun) -> RunLocation:
    return RunLocation(f"{run.location.url}/{_FOLDER}")
