"""Runs the three studies and writes their page."""

import os
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from threadpoolctl import threadpool_limits

from bagwood.data.load import load_dataset
from bagwood.errors import BagwoodError
from bagwood.report.html.markup import check_replaceable, save_page
from bagwood.studies import figures, write_up
from bagwood.studies.schedule import TrialSchedule
from bagwood.studies.toy import toy_table
from bagwood.studies.trials import TRIALS, Trial
from bagwood_cluster.tasks import Runner


def prepare_folder(out: str | os.PathLike[str]) -> Path:
    """Refuses a bad place before any work is done."""
    if "://" in os.fspath(out) or not os.fspath(out):
        raise BagwoodError("--out is a local folder, such as runs/studies.")
    check_replaceable((folder := Path(out)) / "index.html")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BagwoodError(f"Cannot make the folder {folder}: {error.strerror}.") from error
    return folder


def reproduce(
    new_runner: Callable[[], Runner],
    folder: Path,
    n_seeds: int,
    say: Callable[[str], None],
    trials: Mapping[str, Trial] = TRIALS,
) -> figures.Facts:
    started = time.perf_counter()
    datasets, unavailable = {"toy": toy_table()}, {}
    for name in ("usps", "myocarde"):
        try:
            datasets[name] = load_dataset(name)
        except BagwoodError as error:
            unavailable[name] = str(error)
            say(str(error))
    with threadpool_limits(1, "blas"):  # Every core has a job of its own.
        results = TrialSchedule(new_runner, folder, datasets, trials).run(range(n_seeds), say)
    facts = {
        "seeds": list(range(n_seeds)),
        "unavailable": unavailable,
        "figures": figures.figures(results),
        "rules": figures.rule_counts(results),
        "error_table": figures.error_table(results),
        "trees_grown": sum(t.trees_grown for runs in results.trainings.values() for t in runs),
        "page": str(folder / "index.html"),
    }
    save_page(folder / "index.html", write_up.page(facts, results))
    return {**facts, "seconds": time.perf_counter() - started}
