"""Intervals over groups cover the truth as often as they say, where those over rows do not."""

import numpy as np
import pytest

from bagwood import RandomForestClassifier, RandomForestRegressor
from bagwood.report.inputs import ReportInputs
from bagwood.report.intervals import proportion, proportion_among, regression_scores
from bagwood.report.tasks import view_of


def test_intervals_over_groups_cover():
    random, covered = np.random.default_rng(0), []
    for _ in range(300):
        groups = np.repeat(np.arange(25), random.integers(20, 100, 25))
        right = random.random(len(groups)) < random.beta(1.4, 0.6, 25)[groups]
        errors = 0.8 * random.normal(size=25)[groups] + 0.6 * random.normal(size=len(groups))
        found = [(0.7, proportion_among(right, each)) for each in (groups, None)]
        found += [
            (1, regression_scores(0 * errors, errors, g)["RMS error"]) for g in (groups, None)
        ]
        covered.append([low <= truth <= high for truth, (_, low, high) in found])
    by_group, by_row = np.mean(covered, axis=0).reshape(2, 2).T
    assert (by_group > 0.89).all() and (by_group < 0.995).all() and (by_row < 0.5).all()


def test_groups_that_are_all_right_count_as_one_row_each():
    groups = np.repeat([3, 8, 9], 100)
    assert proportion_among(groups > 0, groups) == pytest.approx(proportion(3, 3))
    assert proportion_among(groups > 0, groups, groups == 8) == pytest.approx(proportion(1, 1))


@pytest.mark.parametrize("kind", [RandomForestClassifier, RandomForestRegressor])
def test_copies_of_a_row_do_not_narrow_a_reports_intervals(kind, tmp_path):
    random = np.random.default_rng(0)
    X = random.normal(size=(60, 3))
    y = (X[:, 0] + random.normal(size=60) > 0).astype(int)

    def widths(copies, **options):
        groups = np.arange(60).repeat(copies)
        forest = kind(30, oob_score=True, random_state=0, n_jobs=1, **options)
        inputs = ReportInputs.of(forest.fit(X[groups], y[groups], groups=groups))
        spans = (each.interval for each in view_of(inputs.task).measures(inputs)["oob"])
        return [np.ptp([*map(float, s.replace("%", "").split(" to "))]) for s in spans if s]

    once = widths(1)
    assert len(once) >= 3
    for options in {}, {"store": tmp_path / "run"}:
        assert widths(20, **options) == pytest.approx(once, rel=0.3)
