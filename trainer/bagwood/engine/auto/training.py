"""Trains the automatic forest as a run: in memory, or in a store from which it can resume."""

import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from bagwood.engine.auto.fitting import AutoFit, fit
from bagwood.engine.auto.rounds import RoundRunner, Rounds
from bagwood.engine.auto.tasks import FOLDS, ChainJob
from bagwood.engine.planning.memory import check_chains_fit
from bagwood.engine.prepare import Prepared
from bagwood.engine.progress import Progress, Watcher
from bagwood.engine.sources import TrainingSpec
from bagwood.ensemble.auto.assembly import Grown
from bagwood.ensemble.auto.problem import Problem
from bagwood.ensemble.auto.recipes import ERRORS, N_RECIPES, RECIPES, TREES_PER_ROUND
from bagwood.ensemble.sampling import row_weights
from bagwood.ensemble.scores import Scores
from bagwood.kernels.rng import derive_seed
from bagwood.store.run import MemoryRun, Run, VotedBlock
from bagwood.tasks import task_for
from bagwood.tasks.base import Tally
from bagwood.trees import TreeBlock
from bagwood_cluster.tasks import Runner

if TYPE_CHECKING:
    from bagwood.data.dataset import Examples
    from bagwood.store.writing.claim import Claim

_TILE_ROWS = 2**12


@dataclass
class AutoTraining:
    prepared: Prepared
    train: "Examples"
    runner: Runner
    trees_per_task: int
    watcher: Watcher | None
    trees_grown: int = 0
    _curve: list[float] = field(default_factory=list)
    """The out-of-bag score as it stood after each tree's round."""
    _started: float = field(default_factory=time.perf_counter)

    def __post_init__(self) -> None:
        settings, y = self.prepared.manifest.settings, self.prepared.job.spec.y
        n_classes = self.prepared.manifest.schema.n_classes
        weights = row_weights(settings.sampling, y, n_classes, self.train.weights)
        seed = derive_seed(settings.seed, FOLDS)
        self._problem = Problem.of(y, n_classes, weights, self.train.groups, seed)

    def check(self) -> None:
        n_chains = len(RECIPES) * self._problem.n_bags
        check_chains_fit(self.prepared.job, self.prepared.manifest, self.runner, n_chains)

    def in_memory(self, kept: Rounds | None = None, name: str = MemoryRun.name) -> MemoryRun:
        prepared, problem, manifest = self.prepared, self._problem, self.prepared.manifest
        # The table is opened as it would be for the first recipe's trees.
        learner = RECIPES[0].learner(manifest.n_rows, manifest.n_features)
        rows = np.arange(manifest.n_rows, dtype=np.uint32)
        spec = TrainingSpec(learner, problem.y, task_for("regression"), rows, subsampled=False)
        threads = self.runner.capacity().worker_threads
        job = ChainJob(problem, prepared.job.source, spec, manifest.settings.seed, threads)
        self._name = name
        with self.runner.share(job) as shared:
            rounds = RoundRunner(self.runner, shared, self.trees_per_task, kept, self._on_round)
            found = fit(problem, rounds, manifest.n_features)
        self._tell(len(self._curve))
        return self._run_of(found)

    def in_store(self, held: "Claim") -> Run:
        from bagwood.store.audit import audit
        from bagwood.store.rounds import StoredRounds, remove_rounds

        run, scored_rows = held.run, self.prepared.scored_rows
        if run.saved or not (run.finished and run.choices) or audit(run).damage:
            run.lay_out(0, scored_rows, for_votes=False)
            most_rounds = N_RECIPES * max(recipe.most_rounds for recipe in (*RECIPES, ERRORS))
            kept = StoredRounds(held, self._problem.n_bags * TREES_PER_ROUND, most_rounds)
            model = self.in_memory(kept, run.name)
            held.check()
            damage = audit(run).damage
            # Unfinished until the last write, so that a crash before it is not taken for a result.
            run.finished, run.saved, run.choices = 0, False, model.choices
            run.checksums = {p: c for p, c in run.checksums.items() if p not in damage}
            run.lay_out(model.finished, {}, for_votes=False)
            for block, count in run.manifest.layout.blocks(model.finished):
                run.write_block(block, VotedBlock(model.read_trees(block, count), {}))
            held.finish(model.finished, model.kept_scores(model.finished))
        remove_rounds(run)
        return run

    def _run_of(self, found: AutoFit) -> MemoryRun:
        manifest, n_trees = self.prepared.manifest, len(found.trees)
        dtype, size = manifest.layout.fields["leaf_value"], manifest.layout.block_trees
        trees = [tree | {"leaf_value": tree["leaf_value"].astype(dtype)} for tree in found.trees]
        blocks = [TreeBlock.of(trees[first : first + size]) for first in range(0, n_trees, size)]
        tallies = {"oob": manifest.task.tally(manifest.n_rows)}
        tallies["oob"].totals[self._problem.scored_rows] = found.oob_scores
        tallies["oob"].voters[self._problem.scored_rows] = n_trees
        if "test" in manifest.sides:
            tallies["test"] = self._test_tally(blocks)
        known = self.prepared.scored_rows
        scores = {
            side: Scores.of_answers(tally, known[side].truth, known[side].rows, n_trees)
            for side, tally in tallies.items()
        }
        run = MemoryRun.of_trees(manifest, blocks, scores, known["oob"].weighting)
        run.choices = found.choices
        return run

    def _test_tally(self, blocks: list[TreeBlock]) -> Tally:
        manifest, test = self.prepared.manifest, self.prepared.job.test
        assert test is not None
        tally = manifest.task.tally(len(test))
        for trees in blocks:
            router, add = manifest.settings.learner.router(trees), manifest.task.vote_adder(trees)
            for first in range(0, len(test), _TILE_ROWS):
                rows = slice(first, first + _TILE_ROWS)
                add(tally.part(rows), router.leaves(test[rows]))
        return tally

    def _on_round(self, grown: Grown, is_new: bool) -> None:
        count, scored = len(grown.rounds[-1]), self._problem.scored_rows
        self.trees_grown += count * is_new
        best = self._curve[-1:]
        if self.watcher and grown.recipe in RECIPES:
            best.append(self._problem.of_rows(scored).score(grown.length.best))
        self._curve += [max(best, default=0.0)] * count
        self._tell(None)

    def _tell(self, total: int | None) -> None:
        if self.watcher:
            counts = len(self._curve), total, self.trees_grown, time.perf_counter() - self._started
            self.watcher(Progress(*counts, {"oob": self._curve}, run=self._name))
