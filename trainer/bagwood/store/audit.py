"""Reads a whole run back, to learn what of it can be trusted."""

from dataclasses import dataclass

from bagwood.errors import DamagedRunError
from bagwood.store.format import UNWRITTEN
from bagwood.store.stored import StoredRun


@dataclass(frozen=True)
class Audit:
    sound: dict[int, int]
    """By block, how many of its trees are committed and pass their checksums."""
    unvoted: dict[int, int]
    """The same for the blocks of a saved model, which must be grown again to get their votes."""
    damaged_trees: list[range]
    damaged_arrays: list[str]

    @property
    def damage(self) -> list[str]:
        trees = [f"trees {lost.start} to {lost.stop - 1}" for lost in self.damaged_trees]
        return trees + self.damaged_arrays


def audit(run: StoredRun) -> Audit:
    """Checks the trees that were asked for, and the arrays that are written whole."""
    layout, found = run.manifest.layout, Audit({}, {}, [], [])
    promised, recorded = dict(layout.blocks(run.finished)), run.recorded_blocks()
    for block, room in layout.blocks(run.trees):
        try:
            count = len(ledger := run.committed(block)) if block in recorded else 0
            if count and ledger[0, -1] == UNWRITTEN:
                run.read_trees(block, count)
                found.unvoted[block] = count
            elif count:
                run.read_block(block, count)
                found.sound[block] = count
            whole = count >= promised.get(block, 0)
        except DamagedRunError:
            whole = False
        if not whole:
            first = block * layout.block_trees
            found.damaged_trees.append(range(first, first + room))
    for path in run.checksums:
        try:
            run.read_whole(path)
        except DamagedRunError:
            found.damaged_arrays.append(path)
    if run.capacity and not run.location.is_plain_group("oob"):
        found.damaged_arrays.append("oob")
    return found
