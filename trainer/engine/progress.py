"""What the driver tells whoever is watching a run."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from trainer.ensemble.scores import centre_of, score_curve
from trainer.ensemble.votes import Ballot, Tally, part_of
from trainer.store.run import Run

_GLIMPSE_BYTES = 10_000


@dataclass(frozen=True)
class Progress:
    done: int
    total: int
    grown: int
    """Of those done, the trees grown by this call."""
    seconds: float
    curves: dict[str, list[float]] = field(default_factory=dict)
    """By side, the score after each tree, in the order that they ended, on a sample of rows."""

    @property
    def rate(self) -> float:
        return self.grown / self.seconds if self.seconds else 0.0


Watcher = Callable[[Progress], None]


class Tracker:
    """Scores a glimpse of each block's votes as it is committed."""

    def __init__(self, run: Run, watcher: Watcher | None) -> None:
        self._run, self._watcher, self._started = run, watcher, time.perf_counter()
        self._done = self.grown = 0
        voting = run.manifest.voting
        most = max(200, _GLIMPSE_BYTES // voting.bytes_per_vote)
        self.glimpses = {
            side: slice(None, None, -(-run.manifest.side_rows[side] // most))
            for side in (run.manifest.sides if watcher else ())
        }
        self._truth = {side: run.answers(side).truth[rows] for side, rows in self.glimpses.items()}
        self._tallies = {side: Tally(voting, len(truth)) for side, truth in self._truth.items()}
        self._curves: dict[str, list[float]] = {side: [] for side in self.glimpses}

    def found(self, sound: dict[int, int]) -> None:
        """Starts from the trees that the store has."""
        for block, wanted in self._run.manifest.layout.blocks(self._run.trees):
            if count := min(wanted, sound.get(block, 0)):
                self._add(
                    count,
                    {
                        side: part_of(self._run.read_ballot(side, block, count), rows)
                        for side, rows in self.glimpses.items()
                    },
                )
        self._started = time.perf_counter()
        self._tell()

    def committed(self, count: int, glimpse: dict[str, Ballot]) -> None:
        self.grown += count
        self._add(count, glimpse)
        self._tell()

    def _add(self, count: int, glimpse: dict[str, Ballot]) -> None:
        self._done += count
        for side, ballot in glimpse.items():
            truth, tally = self._truth[side], self._tallies[side]
            losses = tally.add(ballot, truth, centre_of(truth))
            self._curves[side] += np.round(score_curve(losses, tally.voting.n_classes), 5).tolist()

    def _tell(self) -> None:
        if self._watcher:
            seconds = time.perf_counter() - self._started
            self._watcher(Progress(self._done, self._run.trees, self.grown, seconds, self._curves))
