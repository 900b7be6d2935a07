"""Out-of-bag scores are honest, and hold no more of the training rows than they must."""

import pickle

import numpy as np
import pytest
import xarray
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from bagwood import BagwoodError, RandomForestClassifier, RandomForestRegressor, load
from bagwood.report import plot_error_curve
from tests.estimators.tables import arrays
from tests.support import files_of

SAMPLERS = [
    {},
    {"max_samples": 0.2},
    {"sampling": "stratified"},
    {"sampling": "balanced"},
    {"bootstrap": False, "max_samples": 0.6},
    {"sampling": "balanced", "bootstrap": False, "max_samples": 0.5},
]


@pytest.mark.parametrize("sampler", SAMPLERS, ids=str)
@pytest.mark.parametrize(
    "weighting", ["none", "balanced", "balanced_subsample", "by class", "by row", "by group"]
)
def test_on_random_labels_every_class_is_scored_and_at_chance(sampler, weighting):
    random = np.random.default_rng([SAMPLERS.index(sampler), len(weighting)])
    X, y = random.normal(size=(2000, 4)), random.random(2000) < 0.15
    fit = {
        "by class": {"sample_weight": np.where(y, 100.0, 1)},
        "by row": {"sample_weight": random.lognormal(0, 2, len(y))},
        "by group": {"sample_weight": np.where(y, 5.0, 1), "groups": np.arange(len(y)) // 2},
    }.get(weighting, {})
    class_weight = weighting if weighting.startswith("balanced") else None
    forest = RandomForestClassifier(70, oob_score=True, random_state=0, class_weight=class_weight)
    shares = forest.set_params(**sampler).fit(X, y, **fit).oob_decision_function_
    assert not np.isnan(shares).any()
    assert roc_auc_score(y, shares[:, 1]) == pytest.approx(0.5, abs=0.07)
    assert balanced_accuracy_score(y, shares.argmax(axis=1)) == pytest.approx(0.5, abs=0.05)
    assert forest.oob_score_ == (shares.argmax(axis=1) == y).mean()


@pytest.mark.parametrize("options", [{"bootstrap": False}, {"max_samples": 600}], ids=str)
def test_sampling_that_could_never_score_the_rare_class_is_refused(options):
    X, y = arrays(n_rows=600)[0], np.arange(600) < 30
    forest = RandomForestClassifier(20, sampling="balanced", oob_score=True, **options)
    with pytest.raises(BagwoodError, match=r"rarest class's 30 rows.*max_samples.* to 30"):
        forest.fit(X, y)
    assert forest.set_params(oob_score=False).fit(X, y).score(X[:30], y[:30]) == 1
    forest.set_params(oob_score=True, max_samples=30).fit(X, y)
    assert not np.isnan(forest.oob_decision_function_).any()


@pytest.mark.parametrize("kind", [RandomForestClassifier, RandomForestRegressor])
def test_a_pickle_or_a_saved_model_holds_no_target_and_no_single_vote(kind, tmp_path):
    X, y = arrays(2 if kind is RandomForestClassifier else 0, n_rows=5000)
    bare, scored = (
        kind(60, max_depth=3, random_state=0, oob_score=oob).fit(X, y) for oob in (False, True)
    )
    pickled = pickle.dumps(scored)
    assert len(pickled) < len(pickle.dumps(bare)) + 18 * len(X)
    assert y[:50].tobytes() not in pickled
    scored.save(tmp_path / "model")
    assert not [n for n in files_of(tmp_path) if "truth" in n or "votes/c" in n or "shares/c" in n]
    assert "prediction" in xarray.open_zarr(tmp_path / "model", group="oob", consolidated=False)
    rows = "oob_decision_function_" if kind is RandomForestClassifier else "oob_prediction_"
    for copy in (pickle.loads(pickled), load(tmp_path / "model")):
        for name in ("oob_score_", "oob_curve_", rows):
            np.testing.assert_array_equal(getattr(copy, name), getattr(scored, name))
        assert len(plot_error_curve(copy).axes[0].lines) == 2
    first = load(tmp_path / "model", n_estimators=7)
    assert first.oob_score_ == scored.oob_curve_[6]
    assert not hasattr(first, rows)


@pytest.mark.parametrize("voting", ["soft", "majority"])
def test_a_model_that_was_handed_on_grows_to_the_forest_of_one_fit(voting, tmp_path):
    X, y = arrays()
    options = {"max_depth": 4, "oob_score": True, "random_state": 0, "voting": voting}
    whole = RandomForestClassifier(60, **options).fit(X, y)
    part = RandomForestClassifier(13, **options).fit(X, y)
    part.save(tmp_path / "model")
    copies = pickle.loads(pickle.dumps(part)), load(tmp_path / "model"), load(tmp_path / "model", 5)
    for copy in (*copies, part):
        copy.set_params(n_estimators=60, warm_start=True, verbose=1).fit(X, y)
        np.testing.assert_array_equal(copy.oob_decision_function_, whole.oob_decision_function_)
        np.testing.assert_array_equal(copy.oob_curve_, whole.oob_curve_)


def test_a_few_groups_give_every_weighted_tree_both_classes():
    X = arrays(n_rows=1500)[0]
    y = X[:, 0] + X[:, 1] > 2
    forest = RandomForestClassifier(40, class_weight="balanced", oob_score=True, random_state=0)
    forest.fit(X, y, groups=np.arange(1500) % 3)
    assert forest.predict_proba(X)[:, 1].min() == 0 and forest.oob_score_ > 0.95
