"""The calibration of intervals, on made-up errors whose true quantiles are known."""

import json

import numpy as np
import pytest
from scipy import stats

from bagwood.ensemble.intervals.calibration import Calibration
from bagwood.ensemble.intervals.fitting import calibrate

LEVELS = [0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99]


def rows(n, errors, seed=0):
    """The truth, a prediction and a spread. `errors` takes a generator and the last two."""
    random = np.random.default_rng(seed)
    prediction, spread = random.uniform(-5, 5, n), random.uniform(0.2, 3, n)
    return prediction + errors(random, prediction, spread), prediction, spread


def normal(random, prediction, spread):
    return random.normal(0, spread)


def cover(calibration, truth, prediction, spread):
    low, high = calibration.quantiles([0.05, 0.95], prediction, spread).T
    return np.mean((low <= truth) & (truth <= high))


@pytest.mark.parametrize(
    "errors",
    [
        normal,
        lambda random, _, spread: random.standard_cauchy(len(spread)),
        lambda random, _, spread: random.lognormal(0, 1, len(spread)) * spread,
    ],
    ids=["normal", "heavy tails", "skewed"],
)
def test_each_level_has_its_share_of_new_rows_below_it(errors):
    calibration = calibrate(*rows(4000, errors))
    truth, *new = rows(20_000, errors, seed=1)
    shares = np.mean(truth[:, None] < calibration.quantiles(LEVELS, *new), axis=0)
    np.testing.assert_allclose(shares, LEVELS, atol=0.025)
    np.testing.assert_allclose(shares[[0, -1]], [0.01, 0.99], atol=0.005)


def test_the_width_follows_the_spread_and_a_bias_is_undone():
    def biased(random, prediction, spread):
        return random.normal(0.2 * prediction * spread, spread)

    calibration = calibrate(*rows(15_000, biased))
    _, prediction, spread = rows(1000, biased, seed=1)
    exact = stats.norm.ppf([[0.05], [0.95]], prediction * (1 + 0.2 * spread), spread).T
    found = calibration.quantiles([0.05, 0.95], prediction, spread)
    assert np.median(np.abs(found - exact) / spread[:, None]) < 0.15


def test_the_skew_follows_the_row():
    def skewed(random, prediction, spread):
        return np.sign(prediction) * random.exponential(spread) ** 2

    calibration = calibrate(*rows(5000, skewed))
    low, middle, high = calibration.quantiles([0.05, 0.5, 0.95], np.r_[-4.0, 4], np.ones(2)).T
    assert (middle - low)[0] > 3 * (high - middle)[0]
    assert (high - middle)[1] > 3 * (middle - low)[1]


@pytest.mark.parametrize("n", [2, 3, 10, 300])
def test_quantiles_never_cross_even_far_from_the_training_rows(n):
    truth, prediction, spread = rows(n, normal)
    calibration = calibrate(truth, prediction, spread, np.arange(n) % 4 + 1)
    grid = np.meshgrid([-1e6, -3, 0, 2, 1e6], [0, 1e-9, 1, 1e6], [1, 2, 1000])
    found = calibration.quantiles(np.linspace(1e-9, 1 - 1e-9, 501), *map(np.ravel, grid))
    assert np.isfinite(found).all()
    assert (np.diff(found) >= 0).all()


def test_tiny_tables_cover_on_average():
    new = rows(500, normal, seed=99)
    covers = [cover(calibrate(*rows(12, normal, seed)), *new) for seed in range(60)]
    assert 0.87 < np.mean(covers) < 0.96


def test_weights_decide_whose_errors_count():
    truth, prediction, spread = rows(4000, normal)
    noisy = np.arange(4000) % 2 == 0
    truth[noisy] += 10 * (truth - prediction)[noisy]
    calibration = calibrate(truth, prediction, spread, weights=np.where(noisy, 1e-3, 1))
    assert cover(calibration, *rows(5000, normal, seed=1)) == pytest.approx(0.9, abs=0.025)


def test_one_huge_group_does_not_speak_for_the_others():
    truth, prediction, spread = rows(10_000, normal)
    groups = np.r_[np.arange(1000) // 2 + 1, np.zeros(9000, int)]
    truth[1000:] = prediction[1000:] + (truth - prediction)[1000:] / 10
    new = rows(5000, normal, seed=1)
    assert cover(calibrate(truth, prediction, spread), *new) < 0.5
    by_group = calibrate(truth, prediction, spread, groups=groups)
    assert cover(by_group, *new) == pytest.approx(0.9, abs=0.03)


def test_a_few_groups_that_err_together_count_as_few_rows():
    def together(random, prediction, spread):
        return np.repeat(random.normal(size=len(spread) // 20), 20)

    new, groups = rows(20_000, together, seed=99), np.arange(240) // 20
    covers = [cover(calibrate(*rows(240, together, s), groups=groups), *new) for s in range(40)]
    assert 0.86 < np.mean(covers) < 0.96


@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_the_unit_of_the_target_does_not_matter(unit):
    truth, prediction, spread = rows(500, normal)
    usual = calibrate(truth, prediction, spread).quantiles(LEVELS, prediction, spread)
    scaled = calibrate(truth * unit, prediction * unit, spread * unit)
    found = scaled.quantiles(LEVELS, prediction * unit, spread * unit)
    np.testing.assert_allclose(found / unit, usual, atol=1e-4)


def test_the_record_is_small_json():
    truth, *answers = rows(3000, normal)
    calibration = calibrate(truth, *answers)
    text = json.dumps(vars(calibration), allow_nan=False)
    assert len(text) < 4000
    assert Calibration(**json.loads(text)) == calibration


def test_one_row_or_one_group_calibrates_nothing():
    truth, prediction, spread = rows(5, normal)
    assert calibrate(truth, prediction, spread, groups=np.zeros(5, int)) is None
    assert calibrate(np.r_[1, [np.nan] * 4], prediction, spread) is None
