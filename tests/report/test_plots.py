import doctest
import inspect
import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.metrics import confusion_matrix

from bagwood import CartClassifier, OBSTreeClassifier, RandomForestClassifier, report
from bagwood.errors import BagwoodError
from bagwood.learners.obstree.rules import matches, rules
from bagwood.predict.model import Model
from bagwood.report.inputs import ReportInputs
from bagwood.report.plots.disputed import most_disputed
from bagwood.report.plots.rules import matching_images, pixel_states
from bagwood.report.tasks import view_of
from bagwood.report.tasks.confusion import confusion_of, confusion_table
from bagwood.tasks import TASKS, task_for
from tests.report.support import LABELS, NAMES, collisions, hostile, strokes, words
from tests.support import toy, train


def inputs_of(dataset, trees, **options):
    return ReportInputs(Model(train(dataset, trees, **options).run))


@pytest.fixture(scope="module")
def frame():
    rows = hostile().train
    return pd.DataFrame(rows.X, columns=NAMES), np.array(LABELS)[rows.y]


@pytest.fixture(scope="module")
def forest(frame):
    return RandomForestClassifier(15, random_state=0).fit(*frame)


@pytest.mark.parametrize("name", ["confusion", "disputed", "surface", "error_curve"])
def test_an_estimator_is_drawn_on_the_callers_rows(forest, frame, name):
    X, y = frame
    figure = getattr(report, f"plot_{name}")(forest, X[list(reversed(NAMES))], y)
    assert isinstance(figure, Figure) and not collisions(figure)
    if name != "error_curve":
        assert all(any(label in text for text in words(figure)) for label in LABELS[:3])


def test_names_stay_text(forest):
    figure = report.plot_importances(forest)
    assert {*NAMES[:3]} <= {*words(figure)} and not collisions(figure)
    assert not collisions(report.plot_tree(forest, 3))


@pytest.mark.parametrize("n_classes", [0, 2, 40])
def test_nothing_overlaps(n_classes):
    dataset = hostile(n_classes) if n_classes < 4 else toy(n_classes)
    inputs = inputs_of(dataset, 6, permutation_importance=True)
    scores = report.plot_confusion if n_classes else report.plot_predictions
    figures = [draw(inputs) for draw in (scores, report.plot_disputed, report.plot_importances)]
    y = dataset.schema.labels[dataset.train.y] if n_classes else dataset.train.y
    figures.append(report.plot_surface(inputs.model, dataset.train.X, y))
    assert [collisions(figure) for figure in figures] == [[]] * 4


def test_confusion_is_scikit_learns_with_new_and_missing_labels(forest, frame):
    X, y = frame[0] + 0.5, frame[1].astype(object)
    y[:3], y[3:5] = "zebra", None
    counts, right, labels = confusion_table(
        confusion_of(ReportInputs.of(forest, X, y), None)[1], tuple(forest.classes_)
    )
    known = pd.notna(y)
    oracle = confusion_matrix(y[known].astype(str), forest.predict(X)[known])
    assert counts.tolist() == oracle[:, :-1].tolist() and labels[-1] == "(new)"
    assert right.tolist() == oracle.diagonal().tolist()


def test_pooled_classes_lose_no_row_and_no_error():
    inputs = inputs_of(toy(40), 5)
    found, scores = confusion_of(inputs, "oob")[1], inputs.scores["oob"]
    counts, right, labels = confusion_table(found, inputs.schema.classes)
    assert counts.shape == (26, 26) and labels[-1] == "(15 others)"
    assert counts.sum() == scores.scored.sum() and right.sum() == scores.confusion.trace()


def test_a_lone_trees_training_confusion_comes_from_its_leaves(frame):
    cart = CartClassifier(xval=3).fit(*frame)
    side, found = confusion_of(ReportInputs.of(cart), None)
    oracle = confusion_matrix(frame[1], cart.predict(frame[0]))
    assert side == "training"
    assert confusion_table(found, tuple(cart.classes_))[0].tolist() == oracle.tolist()
    assert not collisions(report.plot_cp(cart))
    with pytest.raises(BagwoodError, match="Pass X and y"):
        report.plot_confusion(cart.fit(*frame, sample_weight=np.linspace(0.5, 1.5, 200)))


def test_a_drawn_tree_says_what_it_does():
    days = pd.to_datetime(["2024-03-01"] * 30 + ["2024-03-03"] * 10)
    cart = CartClassifier(xval=0).fit(pd.DataFrame({"day": days}), ["a"] * 27 + ["b"] * 13)
    said = words(report.plot_tree(cart))
    assert {"day < 2024-03-02", "a", "p 0.90", "75%", "b", "p 1.00", "25%"} <= {*said}
    assert "day < 2024-03-02" in report.tree_text(cart)


def test_the_curve_ends_at_the_models_error(forest, frame):
    X, y = frame[0] + 0.5, frame[1]
    trees, errors = report.plot_error_curve(forest, X, y).axes[0].lines[0].get_data()
    assert trees[-1] == 15 and errors[-1] == pytest.approx(100 - 100 * forest.score(X, y))


@pytest.mark.parametrize("n_classes", [0, 3])
@pytest.mark.parametrize("side", ["test", "oob"])
def test_the_most_disputed_of_all_the_rows_come_first(n_classes, side):
    scores = inputs_of(toy(n_classes), 25).scores[side]
    dispute = -scores.tally.margin if n_classes else scores.tally.spread
    assert dispute[most_disputed(scores, 30)].tolist() == sorted(dispute, reverse=True)[:30]


def test_a_rule_is_shown_beside_rows_that_it_matches():
    rows = strokes().train
    obstree = OBSTreeClassifier(random_state=0).fit(rows.X, rows.y)
    chain, images = rules(obstree.model_.tree(0), 4), matching_images(obstree.model_, rows.X)
    assert len(images.key) > 12
    for key, pixels in zip(images.key, images.pixels, strict=True):
        states = pixel_states(chain[key], (4, 6)).ravel()
        assert matches(chain[key], pixels[None])[0]
        assert pixels[states == 1].all() and not pixels[states == -1].any()
    assert not collisions(report.plot_rules(obstree, rows.X, image_shape=(4, 6)))
    assert not collisions(report.plot_tree(obstree, depth=2))


def test_an_importance_map_has_each_pixel_in_its_place():
    inputs = inputs_of(strokes(), 10)
    figure = report.plot_importances(inputs)
    lightness = figure.axes[0].images[0].get_array()[..., 1]  # Green rises along viridis.
    assert lightness.shape == (4, 6) and not collisions(figure)
    assert lightness.argmax() == inputs.model.importances().impurity.argmax()


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda model, X: report.plot_tree(RandomForestClassifier()), "fitted"),
        (lambda model, X: report.plot_tree(model, 15), "0 to 14"),
        (lambda model, X: report.plot_surface(model), "pass X"),
        (lambda model, X: report.plot_rules(model), "needs an OBSTree"),
        (lambda model, X: report.plot_residuals(model), "for regression"),
        (lambda model, X: report.plot_roc(model), "Pass X and y"),
        (lambda model, X: report.plot_roc(model, X, [LABELS[0]] * 200), "two classes"),
        (lambda model, X: report.plot_cp(model), "Only a CART"),
        (lambda model, X: report.plot_predictions(model), "for regression"),
        (lambda model, X: report.plot_confusion(model, X, [1, 2]), "y has 2"),
        (lambda model, X: report.plot_confusion(model, X, [1] * 200), "No label in y"),
        (lambda model, X: report.plot_importances(model, image_shape=(2, 2)), "does not fit"),
        (lambda model, X: report.write_report(model), "no store"),
    ],
)
def test_a_picture_that_cannot_be_had_says_why(forest, frame, draw, message):
    with pytest.raises(BagwoodError, match=message):
        draw(forest, frame[0])


def test_each_task_has_a_view_of_its_own():
    assert len({view_of(task_for(name)) for name in TASKS}) == len(TASKS)


@pytest.mark.parametrize("name", report.__all__)
def test_a_docstring_lists_the_parameters_and_its_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    function = getattr(report, name)
    listed = re.findall(r"^ *(\w+) : ", function.__doc__, re.MULTILINE)
    assert listed == list(inspect.signature(function).parameters)
    [example] = doctest.DocTestFinder().find(function)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed


def test_a_surface_leaves_out_the_points_whose_class_is_not_known(forest, frame):
    X, y = frame[0], frame[1].astype(object)
    y[:5] = None
    assert "195 rows" in " ".join(words(report.plot_surface(forest, X, y)))
    assert "Points" not in " ".join(words(report.plot_surface(forest, X)))
