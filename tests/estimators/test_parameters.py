"""A parameter is declared once, and the estimators, the command and the store all follow."""

import inspect
import re

import click
import numpy as np
import pytest

import bagwood
from bagwood.cli.train import command
from bagwood.ensemble.settings import ImageSettings, Sampling, Settings
from bagwood.learners.deep.learner import DeepTree
from bagwood.learners.registry import LEARNERS
from bagwood.parameters import declared
from tests.estimators.tables import arrays

ESTIMATORS = [getattr(bagwood, name) for name in bagwood.__all__ if name.endswith(("fier", "sor"))]


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_help_describes_every_parameter_with_its_default(kind):
    described = dict(re.findall(r"^(\w+) : .*, default=(.*)\n    \w", kind.__doc__, re.MULTILINE))
    parameters = inspect.signature(kind).parameters
    assert list(described) == list(parameters)
    for name, text in described.items():
        default = parameters[name].default
        assert text == (f"{default:.3g}" if isinstance(default, float) else repr(default))
    assert "Examples\n" in kind.__doc__


@pytest.mark.parametrize("settings", [Settings, Sampling, ImageSettings, *LEARNERS.values()])
def test_the_command_has_an_option_for_every_parameter(settings):
    options = {flag: each.name for each in command.params for flag in each.opts}
    for field, declaration in declared(settings).items():
        assert options[f"--{declaration.option}"] == field


def test_the_commands_help_is_grouped_with_the_common_options_first():
    text = command.get_help(click.Context(command))
    titles = re.findall(r"^(\w.*):$", text, re.MULTILINE)
    assert titles[0] == "Common options" and {"CART", "OBSTree", "Images"} < set(titles)
    assert all(
        text.index(flag) < text.index(titles[1]) for flag in ("--target", "--trees", "--out")
    )


def test_numpys_scalars_are_stored_as_plain_numbers_and_a_count_is_not_a_share():
    tree = DeepTree(max_features=np.float32(0.5), max_depth=np.int8(3))
    assert (type(tree.max_features), type(tree.max_depth)) == (float, int)
    assert [DeepTree(max_features=size).features_per_split(8) for size in (1, 1.0)] == [1, 8]


def test_a_subclass_keeps_the_parameters():
    class Mine(bagwood.RandomForestClassifier):
        pass

    model = Mine(3, max_depth=2).fit(*arrays())
    assert model.get_params()["max_depth"] == model.model_.manifest.settings.learner.max_depth == 2


def test_a_subclass_may_have_a_narrower_constructor():
    class Mine(bagwood.BaggedTreesClassifier):
        def __init__(self, n_estimators=2):
            super().__init__(n_estimators, estimator=bagwood.CartClassifier())

    assert Mine().fit(*arrays()).model_.manifest.settings.learner.xval == 0


def test_none_stands_for_a_single_trees_default():
    tree = bagwood.CartClassifier(cp=None, maxdepth=None, verbose=None, random_state=np.random)
    assert tree.fit(*arrays()).model_.manifest.settings.learner == LEARNERS["cart"]()
