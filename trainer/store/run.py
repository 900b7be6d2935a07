"""A run, wherever it is kept: blocks of trees with their votes."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trainer.ensemble.scores import Scores
from trainer.ensemble.votes import Ballot, join_ballots
from trainer.errors import BagwoodError
from trainer.learners.block import Tree, TreeBlock
from trainer.store.manifest import Manifest

ALL_ROWS = slice(None)


@dataclass(frozen=True)
class Block:
    trees: TreeBlock
    ballots: dict[str, Ballot]
    """By side."""

    @classmethod
    def of(cls, trees: list[Tree], ballots: list[dict[str, Ballot]]) -> "Block":
        sides = {side: join_ballots([part[side] for part in ballots]) for side in ballots[0]}
        return cls(TreeBlock.of(trees), sides)

    def then(self, later: "Block") -> "Block":
        return Block.of([*self.trees, *later.trees], [self.ballots, later.ballots])


@dataclass(frozen=True)
class Answers:
    """The rows of one side, and what the trees should say of them."""

    rows: NDArray[np.int64]
    truth: NDArray[Any]


class Run(ABC):
    manifest: Manifest
    name: str
    in_memory = False
    has_votes = True
    """Whether each tree's votes can be read. If not, there are only `kept_scores`."""
    trees: int
    """Asked for."""
    finished: int
    """Grown and reduced."""

    @abstractmethod
    def read_trees(self, block: int, count: int) -> TreeBlock:
        """The block's first `count` trees. A gap or damage raises `DamagedRunError`."""

    @abstractmethod
    def read_ballot(self, side: str, block: int, count: int, rows: slice = ALL_ROWS) -> Ballot:
        """Those trees' votes. A gap or damage raises `DamagedRunError`."""

    @abstractmethod
    def answers(self, side: str) -> Answers: ...

    @abstractmethod
    def write_block(self, block: int, content: Block) -> None: ...

    @abstractmethod
    def finish(self, n_trees: int, scores: dict[str, Scores]) -> None: ...

    def kept_scores(self, n_trees: int) -> dict[str, Scores]:
        """By side, what is known of the first `n_trees` without their votes."""
        raise NotImplementedError

    @property
    def most_trees(self) -> int:
        """More than `trees`, where a longer run was broken off and then finished short."""
        return self.trees

    def read_block(self, block: int, count: int) -> Block:
        ballots = {side: self.read_ballot(side, block, count) for side in self.manifest.sides}
        return Block(self.read_trees(block, count), ballots)

    def commit(self, block: int, kept: int, grown: Block) -> None:
        """Puts `grown` after the first `kept` trees of the block."""
        self.write_block(block, self.read_block(block, kept).then(grown) if kept else grown)

    def usable_trees(self, wanted: int | None = None) -> int:
        """The number of trees to answer with: all, unless the first `wanted` are asked for."""
        if wanted is None and self.finished < self.trees:
            raise BagwoodError(
                f"{self.name} is unfinished. Train again with the same command to finish its "
                f"{self.trees:,} trees, or ask for the first few with --trees."
            )
        if wanted is not None and not 1 <= wanted <= self.most_trees:
            raise BagwoodError(f"{self.name} has {self.trees:,} trees, so {wanted:,} cannot vote.")
        return wanted or self.finished


class MemoryRun(Run):
    """A run that was given no store."""

    name = "The forest"
    in_memory = True

    def __init__(self, manifest: Manifest, answers: dict[str, Answers], trees: int) -> None:
        self.manifest, self.trees, self.finished = manifest, trees, 0
        self._answers = answers
        self._blocks: dict[int, Block] = {}

    @classmethod
    def copy_of(cls, run: Run, n_trees: int | None = None) -> "MemoryRun":
        answers = {side: run.answers(side) for side in run.manifest.sides}
        copy = cls(run.manifest, answers, run.usable_trees(n_trees))
        for block, count in run.manifest.layout.blocks(copy.trees):
            copy.write_block(block, run.read_block(block, count))
        copy.finished = copy.trees
        return copy

    @classmethod
    def continuing(cls, run: Run, n_trees: int, answers: dict[str, Answers]) -> "MemoryRun":
        """A copy that more trees can be added to."""
        return cls.copy_of(run, n_trees)

    def read_trees(self, block: int, count: int) -> TreeBlock:
        return self._blocks[block].trees.first(count)

    def read_ballot(self, side: str, block: int, count: int, rows: slice = ALL_ROWS) -> Ballot:
        ballot = self._blocks[block].ballots[side]
        return {name: array[:count, rows] for name, array in ballot.items()}

    def answers(self, side: str) -> Answers:
        return self._answers[side]

    def write_block(self, block: int, content: Block) -> None:
        self._blocks[block] = content

    def finish(self, n_trees: int, scores: dict[str, Scores]) -> None:
        self.finished = n_trees
