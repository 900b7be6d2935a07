"""scikit-learn's own tests of its forests pass on ours, except for the reasons listed here.

A case that is listed may pass or be absent, as it may in another release of scikit-learn.
"""

import json
import re
import subprocess
import sys

import pytest

from tests.docs.pages import ROOT

LEAST_SHARE = 0.8

# Each entry matches the case's name after "test_", then a colon, and then its error.
USE_A_PRIVATE_NAME = {
    r"validate_y_class_weight.*'_validate_y_class_weight'": "_validate_y_class_weight",
    r"class_weights_forest.*'_sample_weight'": "_sample_weight",
    r"oob_not_computed_twice.*'_set_oob_score_and_attributes'": "_set_oob_score_and_attributes",
    r"max_samples_geq_one.*'_n_samples_bootstrap'": "_n_samples_bootstrap",
    r"mse_criterion_object.*criterion must be": "sklearn.tree._criterion.MSE",
    r"forest_multioutput_integral.*(Not equal|ZeroDivision)": "_generate_unsampled_indices",
}
# Each reason is quoted from the guide.
DIFFER_ON_PURPOSE = {
    r"regression_criterion.*RandomForestRegressor.*max_features=None": "a third of the columns",
    r"forest_regressor_oob.*RandomForestRegressor.*AssertionError": "a third of the columns",
    r"forest_classifier_oob.*greater than 0.11": "has its own random numbers",
    r"estimators_samples.*Not equal": "need not grow the same tree again",
    r"importances_asymptotic.*not almost equal to 7": "to about six digits",
    r"classifier_error_oob_score_multiclass.*DID NOT RAISE": "whatever their number of classes",
    r"max_samples_bootstrap.*DID NOT RAISE": "draws that many rows without replacement",
    r"class_weight_errors.*holds a different run": "refuses other data or settings",
    r"backend_respected.*AssertionError": "does not use joblib's backends",
    # Only older releases have these.
    r"large_max_samples_exception": "`max_samples` may exceed the number of rows",
    r"non_supported_criterion_raises.*DID NOT RAISE": "Every criterion takes gaps",
}
NEW_PRIVATE_NAME = r".*AttributeError: .* has no attribute '_\w+'"


def test_each_difference_is_documented():
    guide = " ".join((ROOT / "docs/guides/scikit-learn.md").read_text().split())
    assert [reason for reason in DIFFER_ON_PURPOSE.values() if reason not in guide] == []


@pytest.mark.slow
@pytest.mark.timeout(1500)
def test_scikit_learns_tests_of_its_forests(tmp_path):
    command = [sys.executable, "-m", "tests.scikit_learn.their_suite", tmp_path / "cases.json"]
    subprocess.run(command, cwd=ROOT, check=True)
    cases = json.loads((tmp_path / "cases.json").read_text())
    failures = [f"{name}: {error}" for name, error in cases.items() if error]
    print(f"{len(cases) - len(failures)} of {len(cases)} cases pass.")
    listed = "|".join([*USE_A_PRIVATE_NAME, *DIFFER_ON_PURPOSE, NEW_PRIVATE_NAME])
    assert [each for each in failures if not re.match(f"test_({listed})", each, re.S)] == []
    assert len(cases) > 250 and len(failures) <= (1 - LEAST_SHARE) * len(cases)
