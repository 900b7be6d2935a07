"""Reads a whole run back, to learn what of it can be trusted."""

from dataclasses import dataclass

from trainer.errors import DamagedRunError
from trainer.store.stored import StoredRun


@dataclass(frozen=True)
class Audit:
    sound: dict[int, int]
    """By block, how many of its trees are committed and pass their checksums."""
    damage: list[str]


def audit(run: StoredRun) -> Audit:
    layout, sound, damage = run.manifest.layout, {}, []
    promised = dict(layout.blocks(run.finished))
    for block, room in layout.blocks(run.capacity):
        try:
            if count := len(run.committed(block)):
                run.read_block(block, count)
                sound[block] = count
            whole = count >= promised.get(block, 0)
        except DamagedRunError:
            whole = False
        if not whole:
            first = block * layout.block_trees
            damage.append(f"trees {first} to {first + room - 1}")
    for path in run.checksums:
        try:
            run.read_whole(path)
        except DamagedRunError:
            damage.append(f"array {path}")
    return Audit(sound, damage)
