"""A run, wherever it is kept: blocks of trees with their votes."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.ensemble.scores import Scores
from bagwood.errors import BagwoodError
from bagwood.store.manifest import Manifest
from bagwood.tasks.base import Votes, join_votes, part_of
from bagwood.trees import TreeBlock

FORMAT = 3
"""The version of what a store or a pickle holds."""
ALL_ROWS = slice(None)


@dataclass(frozen=True)
class VotedBlock:
    trees: TreeBlock
    votes: dict[str, Votes]
    """Their votes on each side, "test" and "oob"."""

    @classmethod
    def joined(cls, parts: Sequence["VotedBlock"]) -> "VotedBlock":
        if len(parts) == 1:
            return parts[0]
        votes = {side: join_votes([part.votes[side] for part in parts]) for side in parts[0].votes}
        return cls(TreeBlock.joined([part.trees for part in parts]), votes)


@dataclass(frozen=True)
class ScoredRows:
    """The rows of one side, and what the trees should say of them."""

    rows: NDArray[np.int64]
    truth: NDArray[Any]
    weighting: dict[str, NDArray[Any]] = field(default_factory=dict)
    """Their "weights" and "groups", if training had any and intervals will need them."""


class Run(ABC):
    manifest: Manifest
    name: str
    in_memory = False
    trees: int
    """The number of trees that was asked for."""
    finished: int
    """The number of trees that are grown, and whose votes are counted."""
    calibration: dict[str, Any] | None = None
    """Of the finished trees' intervals. Only a run that has lost its targets keeps one."""
    choices: dict[str, Any] | None = None
    """What an automatic forest chose, and its out-of-bag loss."""

    @abstractmethod
    def read_trees(self, block: int, count: int) -> TreeBlock:
        """The block's first `count` trees. A gap or damage raises `DamagedRunError`."""

    @abstractmethod
    def scored_rows(self, side: str) -> ScoredRows: ...

    @abstractmethod
    def kept_scores(self, n_trees: int) -> dict[str, Scores]:
        """By side, what the summed votes tell of the first `n_trees`."""

    @abstractmethod
    def commit(self, block: int, kept: int, grown: VotedBlock) -> None:
        """Puts `grown` after the first `kept` trees of the block."""

    @abstractmethod
    def finish(self, n_trees: int, scores: dict[str, Scores]) -> None: ...

    @property
    def has_votes(self) -> bool:
        """Whether `read_votes` can give each tree's votes, and not only their sums."""
        return False

    def read_votes(self, side: str, block: int, count: int, rows: slice = ALL_ROWS) -> Votes:
        """The votes of the block's first `count` trees."""
        raise BagwoodError(f"{self.name} keeps the sums of its trees' votes, not each tree's.")

    def trees_to_count(self, votes: Votes, block: int, count: int) -> TreeBlock | None:
        """The trees that a tally needs beside those `votes` of theirs, if it needs them."""
        is_mixed = "mixed_leaves" in votes and votes["mixed_leaves"].max(initial=-1) >= 0
        return self.read_trees(block, count) if is_mixed else None

    def read_block(self, block: int, count: int) -> VotedBlock:
        votes = {side: self.read_votes(side, block, count) for side in self.manifest.sides}
        return VotedBlock(self.read_trees(block, count), votes)

    def oob_weighting(self) -> dict[str, NDArray[Any]]:
        """The `weighting` of the out-of-bag rows."""
        return {}

    def groups(self, side: str) -> NDArray[Any] | None:
        """The group of each of a side's rows, if they have groups and the run keeps them."""
        return self.oob_weighting().get("groups") if side == "oob" else None

    def needs_counting(self, n_trees: int) -> bool:
        """Whether the votes would tell more of the first `n_trees` than `kept_scores` does."""
        return False

    @property
    def most_trees(self) -> int:
        """More than `trees`, where a longer run was broken off and then finished short."""
        return self.trees

    def usable_trees(self, wanted: int | None = None) -> int:
        """The number of trees to answer with: the `wanted`, or all that the run last finished."""
        if self.manifest.task.adds_scores and not self.finished:
            raise BagwoodError(f"{self.name} is unfinished. Train again with the same command.")
        if self.manifest.task.adds_scores and wanted not in (None, self.finished):
            raise BagwoodError(
                f"{self.name} is an automatic forest, whose {self.finished:,} trees answer only "
                "together. Leave out the number of trees."
            )
        if wanted is None and not self.finished:
            raise BagwoodError(
                f"{self.name} is unfinished. Train again with the same command to finish its "
                f"{self.trees:,} trees, or ask for the first few with --trees."
            )
        if wanted is not None and not 1 <= wanted <= self.most_trees:
            raise BagwoodError(f"{self.name} has {self.trees:,} trees, so {wanted:,} cannot vote.")
        return wanted or self.finished


class MemoryRun(Run):
    """A run that was given no store. It adds up votes as they come, and keeps only the sums."""

    name = "The forest"
    in_memory = True

    def __init__(self, manifest: Manifest, scored_rows: dict[str, ScoredRows], trees: int) -> None:
        self.manifest, self.trees, self.finished = manifest, trees, 0
        self._trees: dict[int, TreeBlock] = {}
        self._scores = {
            side: Scores.of_no_trees(manifest.task, known.truth, known.rows)
            for side, known in scored_rows.items()
        }
        self._weighting = scored_rows["oob"].weighting if "oob" in scored_rows else {}
        self._early: dict[int, VotedBlock] = {}
        """Blocks that wait their turn, by first tree, since sums depend on their order."""
        self._counted = 0

    @classmethod
    def of_trees(
        cls,
        manifest: Manifest,
        blocks: Iterable[TreeBlock],
        scores: dict[str, Scores] | None = None,
        weighting: dict[str, NDArray[Any]] | None = None,
    ) -> "MemoryRun":
        run = cls(manifest, {}, 0)
        run._trees, run._scores = dict(enumerate(blocks)), scores or {}
        run._weighting = weighting or {}
        run.trees = run.finished = run._counted = sum(map(len, run._trees.values()))
        return run

    @classmethod
    def copy_of(cls, run: Run, n_trees: int) -> "MemoryRun":
        blocks = list(run.manifest.layout.blocks(n_trees))
        if not run.needs_counting(n_trees):
            trees = (run.read_trees(*block) for block in blocks)
            copy = cls.of_trees(run.manifest, trees, run.kept_scores(n_trees), run.oob_weighting())
            copy.choices = run.choices
            copy.calibration = run.calibration if n_trees == run.finished else None
            return copy
        rows = {side: run.scored_rows(side) for side in run.manifest.sides}
        copy = cls(run.manifest, rows, n_trees)
        for block, count in blocks:
            copy.commit(block, 0, run.read_block(block, count))
        copy.finished, copy._weighting = n_trees, run.oob_weighting()
        return copy

    @classmethod
    def continuing(cls, run: Run, n_trees: int, scored_rows: dict[str, ScoredRows]) -> "MemoryRun":
        """A copy that more trees can be added to. It is empty if the trees must vote again."""
        copy = cls.copy_of(run, n_trees)
        for side, known in scored_rows.items():
            kept = copy._scores.get(side)
            if kept is None or not kept.tally.voters.any():
                return cls(run.manifest, scored_rows, 0)
            tally = kept.task.tally(len(kept.rows)).restore(kept.tally.totals, kept.tally.voters)
            copy._scores[side] = Scores(tally, known.truth, known.rows, kept.losses)
            copy.calibration, copy._weighting = None, known.weighting
        return copy

    def to_arrays(self) -> dict[str, Any]:
        """The model to hand on, as named arrays. It has no target, and nothing of the test rows."""
        blocks = [block for _, block in sorted(self._trees.items())]
        named: dict[str, Any] = {
            "model": [{"arrays": b.arrays, "starts": b.starts} for b in blocks]
        }
        named |= {"calibration": self.calibration, "choices": self.choices}
        if oob := self._scores.get("oob"):
            named["oob"] = {
                "sample": None if len(oob.rows) == self.manifest.n_rows else oob.rows,
                "totals": oob.tally.totals,
                "voters": oob.tally.voters.astype(np.min_scalar_type(self.finished)),
                "losses": oob.losses,
            }
        return named

    @classmethod
    def from_arrays(cls, manifest: Manifest, named: dict[str, Any]) -> "MemoryRun":
        run = cls.of_trees(manifest, (TreeBlock(b["arrays"], b["starts"]) for b in named["model"]))
        run.calibration, run.choices = named.get("calibration"), named.get("choices")
        if oob := named.get("oob"):
            n_rows = len(oob["totals"])
            run._scores["oob"] = Scores(
                manifest.task.tally(n_rows).restore(oob["totals"], oob["voters"]),
                manifest.task.unknown_targets(n_rows),
                np.arange(n_rows) if oob["sample"] is None else oob["sample"],
                oob["losses"],
            )
        return run

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_arrays, (self.manifest, self.to_arrays())

    def read_trees(self, block: int, count: int) -> TreeBlock:
        return self._trees[block].first(count)

    def scored_rows(self, side: str) -> ScoredRows:
        return ScoredRows(self._scores[side].rows, self._scores[side].truth)

    def oob_weighting(self) -> dict[str, NDArray[Any]]:
        return self._weighting

    def kept_scores(self, n_trees: int) -> dict[str, Scores]:
        return {side: scores.first(n_trees) for side, scores in self._scores.items()}

    def commit(self, block: int, kept: int, grown: VotedBlock) -> None:
        trees = (
            TreeBlock.joined([self.read_trees(block, kept), grown.trees]) if kept else grown.trees
        )
        self._trees[block] = trees
        self._early[block * self.manifest.layout.block_trees + kept] = grown
        while due := self._early.pop(self._counted, None):
            self._counted += len(due.trees)
            for side, votes in due.votes.items():
                self._count(side, votes, due.trees)

    def _count(self, side: str, votes: Votes, trees: TreeBlock) -> None:
        """In the reducer's chunks, so that each sum is the same as a stored run's."""
        scores = self._scores[side]
        tally, truth, centre = scores.tally, scores.truth, scores.centre
        losses = [
            tally.part(rows).add(part_of(votes, rows), truth[rows], centre, trees)
            for owner, rows in self.manifest.vote_chunks
            if owner == side
        ]
        scores.losses = np.concatenate([scores.losses, np.add.reduce(losses)])

    def finish(self, n_trees: int, scores: dict[str, Scores]) -> None:
        self.finished = n_trees
