"""CART against the output of rpart 4.1.19."""

import json
import shutil

import numpy as np
import pytest

from bagwood.learners.cart.learner import Cart
from tests.learners import rpart_cases
from tests.learners.growing import grow, predict, read_usps
from tests.learners.rpart_cases import assert_same_nodes, assert_same_table, grow_case, make_case

GENERATED = json.loads(rpart_cases.FIXTURE.read_text())
PUBLIC = json.loads(rpart_cases.FIXTURE.with_name("rpart_public.json").read_text())
# Two splits of one node are exactly as good, and rounding picks the other one in rpart.
ROUNDING_TIES = {"35"}


def compare(seed, answer, *, cross_validated):
    case = make_case(int(seed))
    tree = grow_case(case)
    assert_same_nodes(tree, case.X, case.y.max() + 1, answer["nodes"])
    # rpart does not cross-validate a lone root.
    width = 5 if cross_validated and len(answer["table"]) > 1 else 3
    assert_same_table(tree, [row[:width] for row in answer["table"]])


@pytest.mark.parametrize("seed", [seed for seed in GENERATED if seed not in ROUNDING_TIES])
def test_generated_tables(seed):
    compare(seed, GENERATED[seed], cross_validated=True)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R with rpart")
def test_live_rpart_differs_only_in_ties():
    answers, ties = rpart_cases.ask_rpart(range(1000, 1500)), 0
    for seed, answer in answers.items():
        try:
            compare(seed, answer, cross_validated=False)
        except AssertionError:
            assert rpart_cases.first_difference_is_a_tie(make_case(int(seed)), answer["nodes"]), (
                seed
            )
            ties += 1
    assert ties <= 0.02 * len(answers)


def read(data_folder, name):
    if name == "usps":
        return read_usps(data_folder, "train")
    if name == "letter":
        cells = np.loadtxt(data_folder / "tables/letter.csv.gz", str, delimiter=",", skiprows=1)
        X, labels = cells[:, 1:], cells[:, 0]
    else:
        cells = np.loadtxt(data_folder / "myocarde/myocarde.csv", str, delimiter=";", skiprows=1)
        X, labels = cells[:, :-1], cells[:, -1]
    return X.astype(float), np.unique(labels, return_inverse=True)[1]


@pytest.mark.slow
@pytest.mark.parametrize("name", PUBLIC)
def test_public_data(data_folder, name):
    expected, (X, y) = PUBLIC[name], read(data_folder, name.split("-")[0])
    cart = Cart(**expected["settings"], xval=0)
    tree = grow(cart, X, y)
    assert_same_nodes(tree, X, y.max() + 1, expected["nodes"])
    assert_same_table(tree, expected["table"])
    if expected["test_accuracy"]:
        X_test, y_test = read_usps(data_folder, "test")
        accuracy = np.mean(predict(cart, tree, X_test) == y_test)
        assert accuracy == pytest.approx(expected["test_accuracy"], abs=1e-9)
