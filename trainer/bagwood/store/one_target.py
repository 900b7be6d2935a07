"""One target of a run that has several, presented as a run of its own."""

from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

from bagwood.ensemble.scores import Scores
from bagwood.store.run import ALL_ROWS, Run, ScoredRows, VotedBlock
from bagwood.tasks.base import Votes
from bagwood.trees import TreeBlock


class OneTarget(Run):
    """A view that can be read but not written."""

    def __init__(self, whole: Run, target: int) -> None:
        self.whole, self._target, self._task = whole, target, whole.manifest.task
        self.name, self.in_memory = whole.name, whole.in_memory
        self.trees, self.finished = whole.trees, whole.finished
        self.manifest = replace(whole.manifest, schema=whole.manifest.schema.of_target(target))
        self.calibration = whole.calibration and whole.calibration["targets"][target]

    def __getattr__(self, name: str) -> Any:
        """The whole run's store serves the view too."""
        if name not in ("location", "model_bytes"):
            raise AttributeError(name)
        return getattr(self.whole, name)

    @property
    def has_votes(self) -> bool:
        return self.whole.has_votes

    @property
    def most_trees(self) -> int:
        return self.whole.most_trees

    def groups(self, side: str) -> Any:
        return self.whole.groups(side)

    def needs_counting(self, n_trees: int) -> bool:
        return self.whole.needs_counting(n_trees)

    def oob_weighting(self) -> dict[str, NDArray[Any]]:
        return self.whole.oob_weighting()

    def read_trees(self, block: int, count: int) -> TreeBlock:
        return self.whole.read_trees(block, count).of_target(self._target)

    def read_votes(self, side: str, block: int, count: int, rows: slice = ALL_ROWS) -> Votes:
        votes = self.whole.read_votes(side, block, count, rows)
        return self._task.arrays_of_target(self._target, votes)

    def scored_rows(self, side: str) -> ScoredRows:
        known = self.whole.scored_rows(side)
        return replace(known, truth=self._task.of_target(self._target, "truth", known.truth))

    def kept_scores(self, n_trees: int) -> dict[str, Scores]:
        scores = self.whole.kept_scores(n_trees)
        return {side: scored.of_target(self._target) for side, scored in scores.items()}

    def commit(self, block: int, kept: int, grown: VotedBlock) -> None:
        raise NotImplementedError("trees are added to the whole run")

    def finish(self, n_trees: int, scores: dict[str, Scores]) -> None:
        raise NotImplementedError("trees are added to the whole run")
