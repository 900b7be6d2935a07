"""Whole fits from the raw array, and predictions, on two threads."""

import faulthandler
import os
import statistics
import tempfile
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

import numpy as np

from bagwood.data.named import DatasetUnavailable
from tests.benchmarks.contenders import contender, is_installed
from tests.benchmarks.measure import apart, folder_mb, median_seconds, peak_mb, reset_peak, seconds
from tests.benchmarks.workloads import WORKLOADS

AVERAGED = {
    "scikit-learn": ("usps", "letter", "fashion-mnist", "1M x 28"),
    "intelex": ("usps", "usps leaf 5", "small integers", "300k x 50", "small regression"),
}
PATIENCE_SECONDS = 120


def _end_if_too_slow():
    """Ends this process, even inside compiled code. YDF would catch an alarm signal."""
    nowhere = os.open(os.devnull, os.O_WRONLY)
    faulthandler.dump_traceback_later(PATIENCE_SECONDS, file=nowhere, exit=True)


def _run(library, name, tables, scale):
    from sklearn.metrics import accuracy_score, r2_score

    workload = WORKLOADS[name]
    X, y, X_test, y_test = np.load(tables).values()
    trees = max(2, int(scale * workload.trees))
    # Compiles or loads code, which is reported apart.
    _end_if_too_slow()
    first = contender(library, workload, 2, X.shape[1])
    first.fit(X[:500], y[:500])
    first.predict(X_test[:10])
    del first

    forest = contender(library, workload, trees, X.shape[1])
    before = reset_peak()
    _end_if_too_slow()
    times = [seconds(lambda: forest.fit(X, y))]
    faulthandler.cancel_dump_traceback_later()
    memory = peak_mb() - before
    while len(times) < 5 and sum(times) < 10 * scale:
        times.append(seconds(lambda: forest.fit(X, y)))
    score = (r2_score if workload.regression else accuracy_score)(y_test, forest.predict(X_test))
    with tempfile.TemporaryDirectory() as folder:
        forest.save(Path(folder))
        size = folder_mb(folder)
    return {
        "workload": name,
        "trees": trees,
        "library": library,
        "fit s": statistics.median(times),
        "predict s": median_seconds(lambda: forest.predict(X_test), 3 * scale),
        "score": score,
        "peak MB": memory,
        "model MB": size,
    }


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
        ours = None
        for library in ("Bagwood", *workload.peers):
            if library in only.without or not is_installed(library):
                continue
            try:
                row = apart(_run, library, name, folder / "tables.npz", scale)
            except BrokenProcessPool:
                if ours is None:
                    raise
                outcome = f"crashed, or took over {PATIENCE_SECONDS} s"
                yield {"workload": name, "library": library, "fit": outcome}
                continue
            ours = ours or row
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
