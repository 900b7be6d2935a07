"""Whole fits from the raw array, and predictions, on two threads."""

import faulthandler
import os
import statistics
import tempfile
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

import numpy as np

from bagwood.data.named import DatasetUnavailable
from tests.benchmarks.contenders import contender, is_installed
from tests.benchmarks.measure import (
    folder_mb,
    median_seconds,
    new_process,
    peak_mb,
    reset_peak,
    seconds,
)
from tests.benchmarks.workloads import WORKLOADS

AVERAGED = {
    "scikit-learn": ("usps", "letter", "fashion-mnist", "1M x 28"),
    "intelex": ("usps", "usps leaf 5", "small integers", "300k x 50", "small regression"),
}
PATIENCE_SECONDS = 120
MOST_FITS, FIT_SECONDS = 5, 20


@contextmanager
def _patience():
    """Ends a process that is too slow, even inside compiled code. YDF would catch a signal."""
    with open(os.devnull, "w") as nowhere:
        faulthandler.dump_traceback_later(PATIENCE_SECONDS, file=nowhere, exit=True)
        yield
        faulthandler.cancel_dump_traceback_later()


class _Trial:
    """One library on one workload. It lives in a process of its own."""

    def __init__(self, library, name, tables, scale):
        self.workload, self.scale, self.times, self.memory = WORKLOADS[name], scale, [], None
        self.X, self.y, self.X_test, self.y_test = np.load(tables).values()
        self.trees = max(2, int(scale * self.workload.trees))
        with _patience():  # Compiles or loads code, which is reported apart.
            first = contender(library, self.workload, 2, self.X.shape[1])
            first.fit(self.X[:500], self.y[:500])
            first.predict(self.X_test[:10])
        self.forest = contender(library, self.workload, self.trees, self.X.shape[1])

    def fit(self):
        if sum(self.times) > FIT_SECONDS * self.scale:
            return
        before = reset_peak()
        with _patience():
            self.times.append(seconds(lambda: self.forest.fit(self.X, self.y)))
        if self.memory is None:
            self.memory = peak_mb() - before

    def results(self):
        from sklearn.metrics import accuracy_score, r2_score

        forest, metric = self.forest, r2_score if self.workload.regression else accuracy_score
        score = metric(self.y_test, forest.predict(self.X_test))
        with tempfile.TemporaryDirectory() as folder:
            forest.save(Path(folder))
            size = folder_mb(folder)
        return {
            "trees": self.trees,
            "fit s": statistics.median(self.times),
            "predict s": median_seconds(lambda: forest.predict(self.X_test), 3 * self.scale),
            "score": score,
            "peak MB": self.memory,
            "model MB": size,
        }


_trial = cache(_Trial)


def _ask(method, *arguments):
    return method(_trial(*arguments))


def _race(libraries, name, tables, scale):
    """Returns the results of the libraries that finish. They take turns, since speed drifts."""
    with ExitStack() as stack:
        running = {library: stack.enter_context(new_process()) for library in libraries}

        def each_in_turn(method):
            answers = {}
            for library, process in running.items():
                try:
                    asked = process.submit(_ask, method, library, name, tables, scale)
                    answers[library] = asked.result()
                except BrokenProcessPool:  # It is raised again at each later turn.
                    if library == "Bagwood":
                        raise
            return answers

        for _ in range(MOST_FITS):
            each_in_turn(_Trial.fit)
        return each_in_turn(_Trial.results)


def run(scale, folder, only):
    speedups = {peer: {} for peer in AVERAGED}
    for name, workload in WORKLOADS.items():
        if only.workloads and name not in only.workloads:
            continue
        try:
            np.savez(folder / "tables.npz", *workload.tables(scale))
        except DatasetUnavailable as error:
            yield {"workload": name, "skipped": str(error)}
            continue
        peers = [each for each in workload.peers if each not in only.without and is_installed(each)]
        results = _race(["Bagwood", *peers], name, folder / "tables.npz", scale)
        ours = results["Bagwood"]
        for library in ("Bagwood", *peers):
            row = {"workload": name, "library": library}
            if library not in results:
                yield row | {"fit": f"crashed, or took over {PATIENCE_SECONDS} s"}
                continue
            row |= results[library]
            ratios = {
                f"{step} ratio": row[f"{step} s"] / ours[f"{step} s"] for step in ("fit", "predict")
            }
            if name in AVERAGED.get(library, ()):
                speedups[library][name] = ratios["fit ratio"]
            yield row | ratios
    for peer, by_name in speedups.items():
        if by_name:
            mean = statistics.geometric_mean(by_name.values())
            yield {"geometric mean of": ", ".join(by_name), f"fit ratio to {peer}": mean}
