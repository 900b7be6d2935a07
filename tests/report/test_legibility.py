"""A report on a phone, on paper and in the dark, and with names that are hard to show."""

import io
import re
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from bagwood import OBSTreeClassifier, RandomForestRegressor
from bagwood.learners.text.words import printable
from bagwood.predict.model import Model
from bagwood.report import plot_confusion, plot_surface, plot_tree
from bagwood.report.drawing.text import shortened, shortened_apart, width_of
from bagwood.report.html.markup import figure_of
from tests.report.support import NAMES, TEXTS_THAT_COLLIDE, hostile, reported, words
from tests.support import toy, train

FAMILY = "👨\u200d👩\u200d👧\u200d👦"
PERSIAN = "می\u200cشود"
LONG = "Customers who left within the first {} months after they had signed the contract"

CUT_OFF = """() => [...document.querySelectorAll('td, pre span, dd, p, figure:not(.scrolls) svg')]
    .filter(e => e.checkVisibility() && (e.scrollWidth > e.clientWidth + 2 ||
        e.getBoundingClientRect().right > document.documentElement.clientWidth + 1))
    .map(e => e.textContent.slice(0, 50))"""
INKS = """() => [...document.querySelectorAll('svg text, td, p')]
    .map(e => getComputedStyle(e)[e.tagName == 'text' ? 'fill' : 'color'])"""


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    """A regression with large numbers, two classes, and a lone OBSTree with long rules."""
    folder, large = tmp_path_factory.mktemp("pages"), hostile(0)
    large = replace(large, train=replace(large.train, y=large.train.y * 1e7))
    rules = reported(hostile(), 1, folder / "rules", "obstree", xval=0)
    forests = reported(large, 8, folder / "large"), reported(hostile(2), 8, folder / "two")
    return [page.as_uri() for page in (*forests, rules)]


@pytest.mark.slow
def test_nothing_is_hidden_on_a_phone_or_on_paper_or_in_the_dark(pages, tab):
    tab.set_viewport_size({"width": 360, "height": 700})
    for page in pages:
        tab.goto(page)
        assert tab.evaluate(CUT_OFF) == [] and tab.evaluate(TEXTS_THAT_COLLIDE) == []
    assert tab.evaluate("document.documentElement.scrollWidth") == 360

    tab.set_viewport_size({"width": 700, "height": 700})
    tab.emulate_media(media="print", color_scheme="dark")
    longest = tab.locator("details pre span", has_text=NAMES[3]).first
    assert longest.evaluate("e => e.checkVisibility()") and tab.evaluate(CUT_OFF) == []
    assert tab.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)"

    tab.emulate_media(media="screen")
    tab.goto(pages[0])
    assert min(sum(map(int, re.findall(r"\d+", ink))) for ink in tab.evaluate(INKS)) > 450
    picture = Image.open(io.BytesIO(tab.locator("svg").first.screenshot()))
    assert np.median(picture.convert("L")) < 40


def test_a_drawn_rule_is_whole():
    X = np.vstack([np.ones((20, 8)), np.tile(1 - np.eye(8), (3, 1))])
    model = OBSTreeClassifier(xval=0, random_state=0).fit(X, np.arange(44) < 20)
    names = [f"column_{j} of a table whose columns have long names " * 2 for j in range(8)]
    manifest = model.model_.manifest
    columns = [c._replace(name=n) for c, n in zip(manifest.schema.columns, names, strict=True)]
    model.model_.manifest = replace(manifest, schema=replace(manifest.schema, columns=columns))
    said = " ".join(words(plot_tree(model)))
    assert "…" not in said and all(f"column_{j}" in said for j in range(8))


@pytest.mark.parametrize(
    "labels",
    [
        [LONG.format(months) for months in ("three", "six", "twelve", "three and a half")],
        ["x" * 40 + middle + "x" * 40 for middle in "abc"],
        [LONG, LONG + " again", LONG.replace("first", "last")],
        ["1", 1],
    ],
)
def test_shortened_names_fit_and_stay_apart(labels):
    short = shortened_apart(labels, 1.2)
    assert len({*short}) == len(labels) and max(map(width_of, short)) <= 1.2


def test_long_classes_are_told_apart_by_the_words_in_which_they_differ():
    dataset = toy(3)
    classes = tuple(LONG.format(months) for months in ("six", "three", "twelve"))
    dataset = replace(dataset, schema=replace(dataset.schema, classes=classes))
    said = words(plot_confusion(Model(train(dataset, 3).run)))
    assert {*re.findall(r"Customers[ \w]*…(\w+)…", " ".join(said))} == {"six", "three", "twelve"}


def test_joined_characters_stay_joined_and_hidden_ones_are_spelt_out():
    for text in (FAMILY, PERSIAN, "10\xa0kg", "🏴\U000e0067\U000e0062\U000e007f"):
        assert printable(text) == text
    assert printable("a\u202eb\u200b") == "a\\u202eb\\u200b"
    for whole in (FAMILY, "🇫🇷", "e\u0301", "بِ"):
        for inches in np.linspace(0.5, 1.5, 11):
            assert shortened(whole * 40, inches).replace(whole, "").strip("\u200e") == "…"
    assert shortened(PERSIAN, 2) == PERSIAN + "\u200e" == shortened(PERSIAN + "\u200e", 2)


def test_a_name_that_looks_like_a_style_is_left_alone():
    X = toy(0).train.X
    name = "font-family: 'DejaVu Sans'"
    figure = plot_tree(RandomForestRegressor(1, max_depth=1).fit(X, X[:, 0]), title=name)
    assert re.search(f">{name}".replace("'", "(?:'|&apos;)"), figure_of(figure))


@pytest.mark.parametrize(("low", "span"), [(0.01, 0.04), (1e-9, 1e-9), (1e6, 0.5)])
def test_a_surfaces_colours_fit_its_values(low, span):
    X = toy(0).train.X[:, :3]
    y = low + span * (X[:, 0] > 0)
    figure = plot_surface(RandomForestRegressor(3, random_state=0).fit(X, y), X, y)
    surface, scale = figure.axes
    assert scale.get_ylim() == pytest.approx((low, low + span), rel=0, abs=span / 100)
    assert np.ptp(surface.images[0].get_array()[..., 1]) > 0.8
