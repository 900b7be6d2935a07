import math
from dataclasses import replace

import numpy as np
import pytest

from bagwood.learners.cart.learner import Cart
from bagwood.learners.deep.learner import DeepTree
from bagwood.learners.nodes import Node, from_nodes
from bagwood.learners.obstree.learner import ObsTree
from bagwood.learners.obstree.rules import Feature, Rule
from bagwood.learners.text.binary import condition, nodes_text
from bagwood.learners.text.describe import describe_tree
from bagwood.learners.text.rules import rule_conditions
from bagwood.learners.text.words import Vocabulary
from bagwood.tasks.classification import Classification
from bagwood.tasks.regression import Regression
from tests.learners.growing import grow, regression_tree

NAMES, LEVELS, LABELS = ["age", "town"], [(), ("Ayr", "Bath", "Cork")], ["no", "yes"]
SIZES = [30, 20, 20, 10]
X = np.repeat([[20, 0], [41, 0], [41, 1], [np.nan, 2]], SIZES, axis=0)
Y = np.repeat([0, 1, 0, 0], SIZES)
WORDS = Vocabulary(NAMES, LEVELS, LABELS)


def both_ways(node, **changes):
    return [condition(node, left, replace(WORDS, **changes)) for left in (True, False)]


def described(learner, depth=None):
    tree = grow(learner, X, Y, [0, 3])
    return describe_tree(tree, learner, Classification(2), WORDS, depth)


def test_cart_prints_its_nodes_and_table():
    assert described(Cart(xval=0)).splitlines() == [
        "node                          rows  wrong  class  probability of no, yes",
        "1) all rows                     80     20  no     0.750 0.250",
        "  2) age < 30.5 or missing *    40      0  no     1.000 0.000",
        "  3) age >= 30.5                40     20  no     0.500 0.500",
        "    6) town in {Ayr, Cork} *    20      0  yes    0.000 1.000",
        "    7) town = Bath *            20      0  no     1.000 0.000",
        "* leaf (3 in all)",
        "",
        "Subtrees, with errors relative to the root's:",
        "cp    splits  rel error",
        "0.5        0     1.0000",
        "0.01       2     0.0000  this tree",
    ]


def test_the_cp_table_marks_the_least_cross_validated_error():
    text = described(Cart())
    assert text.endswith("0.01       2     0.0000  0.0000  0.0000  this tree, least xerror")


def test_rules_print_in_words():
    assert described(ObsTree()).splitlines()[1:] == [
        "1) if age > 30.5 and town = Ayr",
        "   then yes (20 rows, probability 1.000)",
        "otherwise no (60 rows, probability 1.000)",
    ]
    assert "1 more rule for 20 rows" in described(ObsTree(), 0)


def test_a_deep_regression_tree_shows_its_top_levels():
    root = Node(weight=2, mean=1_000_000.25)
    for threshold in range(6):
        root = Node(0, threshold, left=root, right=Node(weight=1, mean=1_000_000.25))
    text = describe_tree(regression_tree(root), DeepTree("squared_error"), Regression(), WORDS)
    header, *nodes, key = (line.split() for line in text.splitlines())
    assert (header, len(nodes)) == (["node", "weight", "mean"], 9)
    assert nodes[4] == ["16)", "age", "<=", "2", "...", "4", "1000000.25"]
    assert " ".join(key) == "* leaf (7 in all); ... splits further"


def test_many_classes_show_the_likeliest_and_control_codes_are_spelled_out():
    tree = from_nodes(Node(class_weights=np.array([1.0, 0, 5, 0, 4, 0])))
    words = replace(WORDS, classes=["é", 1, "a\n\x1b[2J", 3, 4, 5])
    line = nodes_text(tree, Classification(6), words).splitlines()[1]
    assert line.endswith(r"a\n\x1b[2J: 0.50, 4: 0.40, é: 0.10")


@pytest.mark.parametrize(
    ("threshold", "left"),
    [
        (2.5, "age <= 2.5"),
        (math.nextafter(2.5, 0), "age < 2.5"),
        (math.nextafter(0, -1), "age < 0"),
        (1 / 3, "age <= 0.3333333"),
        (1.000000015, "age <= 1.000000015"),
        (1_700_000_000_000_001.5, "age <= 1700000000000001.5"),
        (math.inf, "age is not missing"),
    ],
)
def test_a_condition_is_true_of_the_number_that_it_shows(threshold, left):
    assert both_ways(Node(0, threshold))[0] == left


def test_conditions_with_a_formatter_gaps_and_many_levels():
    dated = both_ways(Node(0, 3.0), format_value=lambda _, day: f"May {day:.0f}", incomplete={0})
    assert dated == ["age <= May 3", "age > May 3 or missing"]
    every = both_ways(Node(1, levels=frozenset(range(3))))
    assert every == ["town is not missing", "town is missing"]
    many = both_ways(Node(1, levels=frozenset(range(20))), levels=[(), list(map(str, range(99)))])
    assert many[1] == "town not in {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, and 8 more}"


def test_a_rule_says_when_it_lets_missing_values_in():
    def words(present, absent):
        return rule_conditions(Rule(present, absent), WORDS)

    young, old, gap = Feature(0, 20, gaps=True), Feature(0, 60, gaps=True), Feature(0, 0, "missing")
    assert words((), (old,)) == ["(age <= 60 or missing)"]
    assert words((young,), (old,)) == ["age > 20", "age <= 60"]
    assert words((), (old, gap)) == ["age is not missing", "age <= 60"]
    towns = Feature(1, 2, "level"), Feature(1, 0, "level")
    assert words((gap,), towns) == ["age is missing", "town not in {Ayr, Cork}"]
