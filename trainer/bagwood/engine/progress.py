"""What the driver tells whoever is watching a run."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from bagwood.store.run import Run, ScoredRows
from bagwood.tasks.base import Votes, part_of
from bagwood.trees import TreeBlock

_WATCHED_BYTES = 10_000


@dataclass(frozen=True)
class Progress:
    done: int
    total: int | None
    """None while a forest that chooses its own size has not stopped."""
    grown: int
    """The trees grown by this call."""
    seconds: float
    curves: dict[str, list[float]] = field(default_factory=dict)
    """By side, the score after each tree, in the order that they ended."""
    sampled: frozenset[str] = frozenset()
    """The sides whose curves come from a random sample of their rows."""
    run: str = ""
    """The run's name."""

    @property
    def rate(self) -> float:
        return self.grown / self.seconds if self.seconds else 0.0

    @property
    def count(self) -> str:
        """The trees that are done, in words."""
        if self.total is None:
            return f"{self.done:,} trees so far"
        return f"{self.done:,}/{self.total:,} trees"


Watcher = Callable[[Progress], None]


class ProgressTracker:
    """Scores each block's votes on some rows as it is committed."""

    def __init__(
        self,
        run: Run,
        scored_rows: dict[str, ScoredRows],
        total: int | None,
        watcher: Watcher | None,
    ) -> None:
        self._run, self._watcher, self._started = run, watcher, time.perf_counter()
        self._total, self._wanted, self._done, self.grown = total, 0, 0, 0
        task, sizes = run.manifest.task, run.manifest.side_rows
        most = max(200, _WATCHED_BYTES // task.bytes_per_vote)
        self.watched_rows = {
            side: _random_rows(sizes[side], most)
            for side in (run.manifest.sides if watcher else ())
        }
        self._sampled = frozenset(side for side in self.watched_rows if sizes[side] > most)
        self._truth = {
            side: scored_rows[side].truth[rows] for side, rows in self.watched_rows.items()
        }
        self._tallies = {side: task.tally(len(truth)) for side, truth in self._truth.items()}
        self._curves: dict[str, list[float]] = {side: [] for side in self.watched_rows}

    def found(self, sound: dict[int, int], n_trees: int) -> None:
        """Follows the first `n_trees` from now on, starting with those that the store has."""
        run, seen = self._run, dict(self._run.manifest.layout.blocks(self._wanted))
        for block, wanted in run.manifest.layout.blocks(n_trees):
            first, count = seen.get(block, 0), min(wanted, sound.get(block, 0))
            self._done += max(0, count - first)
            for side, rows in self.watched_rows.items() if first < count and run.has_votes else ():
                votes = part_of(run.read_votes(side, block, count), rows)
                trees = run.trees_to_count(votes, block, count)
                self._add(
                    side, votes, slice(first, count), trees and TreeBlock.of([*trees][first:])
                )
        if not self.grown:
            self._started = time.perf_counter()
        self._wanted = n_trees
        self._tell()

    def committed(self, trees: range, watched_votes: dict[str, Votes]) -> None:
        self.grown += len(trees)
        # A damaged run regrows its later trees too, even if fewer were asked for.
        if count := len(range(trees.start, min(trees.stop, self._wanted))):
            self._done += count
            for side, votes in watched_votes.items():
                self._add(side, votes, slice(count))
        self._tell()

    def stopped(self) -> None:
        """The forest has chosen its size."""
        self._total = self._done
        self._tell()

    def _add(self, side: str, votes: Votes, wanted: slice, trees: TreeBlock | None = None) -> None:
        truth, tally = self._truth[side], self._tallies[side]
        votes = {name: part[wanted] for name, part in votes.items()}
        losses = tally.add(votes, truth, tally.task.centre(truth), trees)
        self._curves[side] += tally.task.score_curve(losses).tolist()

    def _tell(self) -> None:
        if self._watcher:
            seconds = time.perf_counter() - self._started
            counts = self._done, self._total, self.grown
            self._watcher(Progress(*counts, seconds, self._curves, self._sampled, self._run.name))


def _random_rows(n_rows: int, most: int) -> NDArray[np.int64]:
    """Not every k-th row, since labels may repeat with that period."""
    return np.sort(np.random.default_rng(0).choice(n_rows, min(most, n_rows), replace=False))
