"""Data that is hard to draw, and ways to read what was drawn."""

import warnings
from dataclasses import replace
from itertools import combinations

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

from bagwood.data.schema import Column
from bagwood.ensemble.methods import settings_for
from bagwood.report.html.page import finish_with_report
from tests.support import dataset_of, on_threads, toy

NAMES = (
    "</svg><script>x=1</script>",
    "$x^2$ or $\\frac{",
    "_hidden",
    "température à l'ombre, mesurée très précisément à midi au pied de la tour numéro 1",
    "日本語の列",
    "two\nlines\x1b[31m",
)
LABELS = ("$\\frac{1$", "<b>é</b>", "_under", "A label that goes on and on, well past any use, 4")

TEXTS_THAT_COLLIDE = """() => [...document.querySelectorAll('svg')].flatMap(svg => {
    const frame = svg.getBoundingClientRect(), slack = 2.5;
    const texts = [...svg.querySelectorAll("text")]
        .map(t => [t.textContent, t.getBoundingClientRect()]);
    return texts.flatMap(([words, a], i) => [
        ...(a.left < frame.left - 1 || a.right > frame.right + 1 ? [[words]] : []),
        ...texts.slice(0, i).filter(([, b]) =>
            Math.min(a.right, b.right) - Math.max(a.left, b.left) > slack &&
            Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > slack
        ).map(([other]) => [words, other])]);
})"""


def hostile(n_classes=4):
    dataset = toy(n_classes)
    words = {"columns": tuple(map(Column, NAMES)), "target": "$y$ <i>", "class_dtype": "object"}
    schema = replace(dataset.schema, classes=LABELS[:n_classes], **words)
    return replace(dataset, name="<u>x</u>.csv", schema=schema)


def strokes(n_rows=150):
    """Images of 4 x 6 with specks, whose class is the row that holds a stroke."""
    random = np.random.default_rng(0)
    y = np.arange(n_rows) % 4
    images = (random.random((n_rows, 4, 6)) < 0.3).astype(np.uint8)
    images[np.arange(n_rows), y, 1:5] = 1
    X = images.reshape(n_rows, -1)
    return replace(dataset_of(X[40:], y[40:], (X[:40], y[:40])), image_shape=(4, 6))


def reported(dataset, trees, out, method="forest", **options):
    """Trains as the command does, and returns the page."""
    settings = settings_for(method, dataset.schema.task, trees, **options)
    on_threads(1).train(
        dataset, settings, trees, out, lambda training: finish_with_report(dataset, training)
    )
    return out / "report" / "index.html"


def drawn(figure):
    """Each text that is drawn, with its box in pixels."""
    canvas, found = FigureCanvasAgg(figure), []
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        canvas.draw()
        hidden = {t for axes in figure.axes if not axes.axison for t in axes.findobj(Text)}
        for text in figure.findobj(lambda artist: isinstance(artist, Text)):
            if text.get_visible() and text.get_text() and text not in hidden:
                found.append((text.get_text(), text.get_window_extent()))
    return found


def words(figure):
    return [text.get_text() for text in figure.findobj(Text)]


def collisions(figure):
    """Texts that overlap each other or leave the figure."""
    texts, frame = [(text, box.padded(-0.5)) for text, box in drawn(figure)], figure.bbox
    outside = [t for t, box in texts if not all(frame.contains(*c) for c in box.corners())]
    return outside + [(a, b) for (a, one), (b, two) in combinations(texts, 2) if one.overlaps(two)]
