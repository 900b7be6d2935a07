"""Runs the trials and the references, several at once, reusing what an earlier call finished."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from bagwood.data.dataset import Dataset
from bagwood.engine.driver import Driver, Training
from bagwood.ensemble.methods import settings_for
from bagwood.predict.model import Model
from bagwood.studies.references import reference_error
from bagwood.studies.trials import Trial
from bagwood_cluster.tasks import Batch, Runner, TaskCall
from bagwood_cluster.threads import ThreadRunner

_MOST_AT_ONCE = 10


@dataclass
class StudyResults:
    datasets: Mapping[str, Dataset]
    trainings: dict[str, list[Training]] = field(default_factory=lambda: defaultdict(list))
    """By trial, in order of seed."""
    references: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))

    def models(self, trial: str) -> list[Model]:
        return [Model(training.run, training.n_trees) for training in self.trainings[trial]]

    def test_errors(self, name: str) -> list[float]:
        """List the test error of a trial or a reference for each seed."""
        if name in self.references:
            return self.references[name]
        return [1 - training.scores["test"].score for training in self.trainings[name]]


@dataclass(frozen=True)
class TrialSchedule:
    """The trials and references to run, and the folder that keeps their results."""

    new_runner: Callable[[], Runner]
    """Makes a runner for each job. All of them use the same cluster."""
    folder: Path
    datasets: Mapping[str, Dataset]
    trials: Mapping[str, Trial]

    def run(self, seeds: range, say: Callable[[str], None]) -> StudyResults:
        jobs = [("svm", 0), *(("neural-net", seed) for seed in seeds)] * ("usps" in self.datasets)
        jobs += [
            (name, seed)
            for name, trial in self.trials.items()
            if trial.dataset in self.datasets
            for seed in (seeds if trial.repeated else seeds[:1])
        ]
        alone = [job for job in jobs if job[0] in self.trials and self.trials[job[0]].alone]
        # A lone tree is one task, so it takes several drivers to fill the cluster.
        drivers = min(self.new_runner().capacity().threads, _MOST_AT_ONCE)
        done = {}
        for some, at_once in (([job for job in jobs if job not in alone], drivers), (alone, 1)):
            batches = [
                Batch(TaskCall("drive", i, TrialSchedule._run_one, job))
                for i, job in enumerate(some)
            ]
            with closing(ThreadRunner(at_once).run(self, batches)) as finished:
                for batch, outcome in finished:
                    name, seed = batch.final.args
                    done[name, seed] = outcome
                    say(f"{len(done)}/{len(jobs)}  {name}, seed {seed}")
        results = StudyResults(self.datasets)
        for name, seed in jobs:
            kept = results.trainings if name in self.trials else results.references
            kept[name].append(done[name, seed])
        return results

    def _run_one(self, name: str, seed: int) -> Training | float:
        if name not in self.trials:
            return reference_error(
                name, seed, self.datasets["usps"], self.new_runner(), self.folder
            )
        trial = self.trials[name]
        dataset = self.datasets[trial.dataset]
        settings = settings_for(
            trial.method, dataset.schema.family, trial.trees, seed=seed, **trial.options
        )
        return Driver(self.new_runner()).train(
            dataset,
            settings,
            trial.trees,
            lambda manifest: self.folder / f"{name}-seed{seed}-{manifest.identity[:8]}.zarr",
        )
