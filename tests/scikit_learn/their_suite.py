"""Runs the installed scikit-learn's tests of its forests, with our classes in place of its own.

    python -m tests.scikit_learn.their_suite OUTCOMES.json [pytest's options]

It changes `sklearn.ensemble` for good, so it needs a process of its own.
"""

import json
import os
import sys
from pathlib import Path

import numpy as np
import pytest
import sklearn.ensemble

import bagwood
from bagwood.estimators.base import TreeEstimator

NAMES = [f"{a}{b}" for a in ("RandomForest", "ExtraTrees") for b in ("Classifier", "Regressor")]
FOLDER = Path(sklearn.__file__).parent
NOT_EMBEDDINGS = "not (RandomTreesEmbedding or random_trees or random_hasher)"


class Outcomes:
    """For each case that makes one of our estimators: None if it passed, or else its error."""

    def __init__(self):
        self.cases, self.made_one = {}, False

    def new(self, cls, *_, **__):
        self.made_one = True
        return object.__new__(cls)

    def pytest_runtest_setup(self):
        np.random.seed(0)  # Some cases give no random_state.

    def pytest_runtest_makereport(self, item, call):
        error = call.excinfo and call.excinfo.exconly()
        if (call.when == "call" and self.made_one) or (call.when == "setup" and error):
            self.cases[item.name] = error
        self.made_one = False


def main(out, *options):
    for name in NAMES:
        setattr(sklearn.ensemble, name, getattr(bagwood, name))
    outcomes = Outcomes()
    TreeEstimator.__new__ = outcomes.new  # It only watches.
    os.environ["SKLEARN_SKIP_NETWORK_TESTS"] = "1"
    apart = [
        "-c",
        os.devnull,
        f"--rootdir={FOLDER}",
        f"--confcutdir={FOLDER}",
        "-pno:cacheprovider",
    ]
    tests = str(FOLDER / "ensemble/tests/test_forest.py")
    options = "-k", NOT_EMBEDDINGS, *options
    status = pytest.main(
        [tests, "-q", "--tb=no", "-rN", "--disable-warnings", *apart, *options], [outcomes]
    )
    Path(out).write_text(json.dumps(outcomes.cases, indent=1))
    return status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
