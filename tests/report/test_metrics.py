"""The report's figures, against scikit-learn's metrics and against brute force."""

import numpy as np
import pytest
from sklearn import metrics

from bagwood.predict.model import Model
from bagwood.report import plot_calibration, plot_precision_recall, plot_residuals, plot_roc
from bagwood.report.inputs import ReportInputs
from bagwood.report.intervals import share_estimate
from bagwood.report.metrics import Ranking, equal_bins
from bagwood.report.sections import probabilities, residuals
from bagwood.report.tasks import view_of
from tests.support import dataset_of, toy, train


def inputs_of(dataset, trees=25, **options):
    return ReportInputs(Model(train(dataset, trees, **options).run))


def rare(label):
    """An eighth of the rows are of the class `label`, and the rest of the other."""
    rows = toy(8, 400).train
    return dataset_of(rows.X, ((rows.y == 7) == label).astype(int))


def oob(inputs):
    scores = inputs.scores["oob"]
    assert scores.scored.all()
    return scores.truth, scores.tally.shares


@pytest.mark.parametrize(
    ("dataset", "positive", "options"),
    [(rare(0), 0, {}), (rare(1), 1, {"max_depth": 3}), (toy(5), None, {})],
)
def test_the_scores_are_scikit_learns(dataset, positive, options):
    inputs = inputs_of(dataset, **options)
    y, shares = oob(inputs)
    assert inputs.positive_class == positive
    is_class = y[:, None] == np.arange(shares.shape[1])
    ranked = (is_class, shares) if positive is None else (y == positive, shares[:, positive])
    halved = 1 if positive is None else 2
    expected = {
        "Accuracy": f"{metrics.accuracy_score(y, shares.argmax(axis=1)):.2%}",
        "Balanced accuracy": f"{metrics.balanced_accuracy_score(y, shares.argmax(axis=1)):.2%}",
        "AUC": f"{metrics.roc_auc_score(*ranked):.3f}",
        "Average precision": f"{metrics.average_precision_score(*ranked):.3f}",
        "Log loss": f"{metrics.log_loss(y, shares / shares.sum(axis=1, keepdims=True)):.3f}",
        "Brier score": f"{np.square(shares - is_class).sum(axis=1).mean() / halved:.4f}",
    }
    shown = {measure.name: measure for measure in view_of(inputs.task).measures(inputs)["oob"]}
    assert {name: shown[name].value for name in expected} == expected
    always = np.tile(is_class.mean(axis=0), (len(y), 1))
    assert shown["Log loss"].baseline == f"{metrics.log_loss(y, always):.3f}"
    assert shown["Brier score"].baseline == f"{metrics.brier_score_loss(y, always):.4f}"


def test_the_curves_and_the_thresholds_are_of_the_rare_class():
    inputs = inputs_of(rare(0))
    y, shares = oob(inputs)
    positive, score = y == 0, shares[:, 0]
    alarms, recall = plot_roc(inputs).axes[0].lines[0].get_data()
    assert metrics.auc(alarms, recall) == pytest.approx(metrics.roc_auc_score(positive, score))
    recall, precision = plot_precision_recall(inputs).axes[0].lines[0].get_data()
    area = metrics.average_precision_score(positive, score)
    assert np.trapezoid(precision, recall) == pytest.approx(area, abs=0.002)
    bins = equal_bins(score, 10, 10)
    means = [(score[bins == k].mean(), positive[bins == k].mean()) for k in np.unique(bins)]
    np.testing.assert_allclose(plot_calibration(inputs).axes[0].lines[0].get_xydata(), means)
    [table] = probabilities.section(inputs).blocks[2]
    assert len(table.rows) > 5
    for threshold, *cells in table.rows:
        flagged = score >= float(threshold)
        precision, recall, f1, _ = metrics.precision_recall_fscore_support(
            positive, flagged, average="binary"
        )
        assert cells[:3] == [f"{flagged.sum()}", f"{recall:.1%}", f"{precision:.1%}"]
        assert cells[3:] == [f"{flagged[~positive].mean():.1%}", f"{f1:.3f}"]


def test_with_many_classes_a_threshold_passes_over_the_unsure_rows():
    inputs = inputs_of(toy(5))
    scores = inputs.scores["test"]
    right = scores.tally.prediction == scores.truth
    [table] = probabilities.section(inputs).blocks[1]
    assert len(table.rows) > 3
    for threshold, answered, _, _, errors in table.rows:
        sure = scores.tally.shares.max(axis=1) >= float(threshold)
        assert (int(answered), int(errors)) == (sure.sum(), (~right[sure]).sum())


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (Ranking.auc, metrics.roc_auc_score),
        (Ranking.average_precision, metrics.average_precision_score),
    ],
)
def test_a_rows_influence_is_the_slope_of_the_score_in_its_weight(ours, theirs):
    random = np.random.default_rng(0)
    positive = random.random(25) < 0.3
    score = (random.normal(size=25) + positive).round()
    found = ours(Ranking(score, positive))
    nudged = [theirs(positive, score, sample_weight=1 + 1e-7 * row) for row in np.eye(25)]
    np.testing.assert_allclose(found.influence, (np.array(nudged) - found.value) / 1e-7, atol=1e-6)


def test_the_interval_of_an_auc_covers_the_truth_95_times_in_100():
    random, positive = np.random.default_rng(0), np.arange(300) < 40
    draws = random.normal(size=(600, 300)) + positive
    found = [share_estimate(Ranking(score, positive).auc()) for score in draws]
    covered = [low < 0.76025 < high for _, low, high in found]  # The normal CDF of 1 / √2.
    assert np.mean(covered) == pytest.approx(0.95, abs=0.025)


@pytest.mark.parametrize("seed", range(30))
def test_bins_are_ordered_and_never_small_and_keep_equal_values_together(seed):
    random = np.random.default_rng(seed)
    values = random.poisson(random.choice([0.1, 2, 500]), random.integers(10, 400))
    bins = equal_bins(values, 8, 10)
    assert np.bincount(bins).min() >= 10 and bins.max() < 8
    assert all(values[bins == k].max() < values[bins == k + 1].min() for k in range(bins.max()))
    assert np.bincount(equal_bins(np.arange(80), 8, 10)).tolist() == [10] * 8
    assert np.bincount(equal_bins(np.arange(400) > 12, 8, 10)).tolist() == [13, 387]


def test_residuals_and_cover_are_those_of_the_models_own_answers():
    dataset = toy(0)
    inputs = inputs_of(dataset)
    tally, y = inputs.model.tally(dataset.test.X), dataset.test.y
    thirds = np.argsort(tally.prediction).reshape(3, 20)
    medians = plot_residuals(inputs).axes[0].lines[0].get_ydata()
    np.testing.assert_allclose(medians, np.median((y - tally.prediction)[thirds], axis=1))
    rows = tally.prediction, tally.spread, tally.voters
    low, high = inputs.model.calibration.quantiles([0.1, 0.9], *rows).T
    [table] = residuals.section(inputs).blocks[-1]
    assert table.rows[1][:2] == ["80%", f"{np.mean((low <= y) & (y <= high)):.1%}"]
