"""Finds the calibration of a run's intervals.

Training does none of this work. A run that has its targets is calibrated when it is first asked,
and a saved model, which has none, keeps the result.
"""

from typing import Any

from bagwood.engine.reduce import reduce_votes
from bagwood.ensemble.intervals.calibration import Calibration
from bagwood.ensemble.intervals.fitting import calibrate
from bagwood.errors import BagwoodError
from bagwood.store.one_target import OneTarget
from bagwood.store.run import Run
from bagwood_cluster.threads import ThreadRunner


def calibration_if_any(run: Run, n_trees: int) -> Calibration | None:
    """That of the first `n_trees`, or None if they can give no intervals."""
    schema = run.manifest.schema
    if schema.family != "regression" or schema.targets or "oob" not in run.manifest.sides:
        return None
    if run.calibration and n_trees == run.finished:
        return Calibration(**run.calibration)
    if run.needs_counting(n_trees):
        oob = reduce_votes(run, n_trees, ThreadRunner(1)).get("oob")
    else:
        oob = run.kept_scores(n_trees).get("oob")
    if oob is None:
        return None
    tally = oob.tally
    return calibrate(oob.truth, tally.prediction, tally.spread, tally.voters, **run.oob_weighting())


def calibration_record(run: Run, n_trees: int) -> dict[str, Any] | None:
    """What a saved model or a pickle keeps. With several targets, it lists one for each."""
    if (schema := run.manifest.schema).targets and schema.family == "regression":
        views = (OneTarget(run, target) for target in range(len(schema.targets)))
        records = [calibration_record(view, n_trees) for view in views]
        return {"targets": records} if any(records) else None
    found = calibration_if_any(run, n_trees)
    return vars(found) if found else None


def calibration_of(run: Run, n_trees: int) -> Calibration:
    """As `calibration_if_any`, but it says why there is none."""
    if found := calibration_if_any(run, n_trees):
        return found
    if run.manifest.schema.family != "regression":
        raise BagwoodError(
            "Intervals and quantiles are for regression, and this model predicts classes. Its "
            "class shares say how sure it is."
        )
    run.manifest.schema.check_one_target("An interval or a quantile")
    if "oob" not in run.manifest.sides:
        raise BagwoodError(
            "Intervals and quantiles are calibrated on out-of-bag rows. Fit with oob_score=True, "
            "or train without --no-oob."
        )
    raise BagwoodError(
        "Intervals and quantiles need the out-of-bag errors of at least two rows or groups, which "
        "this model lacks. A saved or pickled model has them only for all its trees together, and "
        "only if the release that wrote it had intervals. Use the training run, or fit again."
    )
