"""An OBSTree's rules as maps of present and absent pixels, beside images that they match."""

from typing import Any

import numpy as np
from matplotlib.colors import to_rgb
from numpy.typing import NDArray

from bagwood.errors import BagwoodError
from bagwood.learners.obstree.rules import Rule, rules
from bagwood.learners.text.rules import purity
from bagwood.learners.text.words import counted
from bagwood.predict.model import Model
from bagwood.report.drawing import canvas
from bagwood.report.drawing.canvas import EDGE, FAINT, ORANGE, RULE, Picture, draw_image
from bagwood.report.drawing.projection import sample_of
from bagwood.report.drawing.text import percent, shortened_apart, widest
from bagwood.report.inputs import ImageShape, ReportInputs, check_positive, features_of
from bagwood.store.picture_data import ExampleImages
from bagwood.trees import TreeBlock

SHOWN = 6
_EXAMPLES = 6
_MAP, _GAP = 0.95, 0.1
_PRESENT, _ABSENT = "#08306b", ORANGE


def has_pixel_rules(inputs: ReportInputs) -> bool:
    settings = inputs.model.manifest.settings
    on_pixels = inputs.image_shape and not (settings.image and settings.image.shape_features)
    return settings.learner.name == "obstree" and bool(on_pixels)


def matching_images(
    model: Model, X: NDArray[Any], index: int = 0, count: int = SHOWN
) -> ExampleImages:
    """For each of the first rules, find a few rows that meet it and no earlier rule."""
    router = model.manifest.settings.learner.router(TreeBlock.of([model.tree(index)]))
    leaves = router.leaves(features_of(model, X))[0]
    rows = np.concatenate([np.flatnonzero(leaves == leaf)[:_EXAMPLES] for leaf in range(count)])
    return ExampleImages(leaves[rows].astype(np.int64), X[rows].astype(np.float32))


def pixel_states(rule: Rule, shape: tuple[int, int]) -> NDArray[np.int8]:
    """Give 1 where the rule wants a pixel present, -1 absent, 0 where it does not look.

    A pixel that must lie between two thresholds counts as present.
    """
    states = np.zeros(shape[0] * shape[1], np.int8)
    states[[feature.column for feature in rule.absent if feature.kind != "missing"]] = -1
    states[[feature.column for feature in rule.present if feature.kind != "missing"]] = 1
    return states.reshape(shape)


def plot_rules(
    model: Any,
    X: Any = None,
    *,
    index: int = 0,
    count: int = SHOWN,
    image_shape: ImageShape | None = None,
) -> Picture:
    """Draw an OBSTree's rules as maps of pixels, beside images that each rule matches.

    It needs an OBSTree whose columns are the pixels of images. For other data, use `plot_tree`.

    Parameters
    ----------
    model : estimator, str or path
        A fitted Bagwood estimator, or the address of a run.
    X : array-like or DataFrame, optional
        The images from which examples are taken, one in each row. A run from ``bagwood train``
        keeps examples for the first six rules of its first tree.
    index : int, default=0
        Which tree, counting from 0.
    count : int, default=6
        How many of the first rules to draw.
    image_shape : (int, int), optional
        The height and width of an image, if the columns are its pixels and the model does not
        record that.

    Returns
    -------
    matplotlib.figure.Figure
        Save it with ``savefig``. A notebook shows it as the value of a cell.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from bagwood import OBSTreeClassifier
    >>> from bagwood.report import plot_rules
    >>> X, y = load_digits(return_X_y=True, as_frame=True)
    >>> model = OBSTreeClassifier(xval=0, random_state=0).fit(X[:200], y[:200])
    >>> figure = plot_rules(model, X, count=3, image_shape=(8, 8))
    """
    inputs = ReportInputs.of(model, X, None, image_shape)
    shape, model = inputs.image_shape, inputs.model
    if not (shape and has_pixel_rules(inputs)):
        raise BagwoodError(
            "plot_rules needs an OBSTree on the pixels of images: give image_shape=(height, "
            "width), or use plot_tree for other data."
        )
    check_positive("count", count)
    chain = rules(model.tree(index), inputs.schema.n_classes)
    shown = chain[: min(count, max(1, len(chain) - 1))]
    examples = None if index or inputs.given else inputs.picture_data.matches
    if inputs.given:
        examples = matching_images(model, sample_of(inputs.given)[0], index, count)
    names = shortened_apart(inputs.schema.classes, 1.5)
    captions = [_caption(place, rule, names) for place, rule in enumerate(shown)]

    wide, tall = canvas.fit_in(shape, _MAP)
    step, left = max(tall, 0.6) + _GAP, EDGE + 0.15 + max(map(widest, captions))
    beside, height = left + wide + 0.3, step * len(shown) + 0.45
    title = f"The first {len(shown)} of {counted(len(chain) - 1, 'rule')}"
    title += f" of tree {index}" * (model.n_trees > 1)
    note = "A row takes the class of the first rule that it meets."
    picture = Picture(beside + bool(examples) * _EXAMPLES * (wide + _GAP), height, title, note)
    image_axes, frames = picture.image_axes(), []
    for place, (word, colour) in enumerate((("present", _PRESENT), ("absent", _ABSENT))):
        picture.draw_legend(
            left + 1.1 * place - 0.08,
            0.25,
            [(word, {"marker": "s", "color": colour, "mec": FAINT})],
        )
    picture.write(left, height - 0.08, "Pixels tested", color=FAINT)
    if examples:
        picture.write(beside, height - 0.08, "Rows that it takes", color=FAINT)
        images = canvas.greys(examples.pixels, shape)
    inks = np.array([(1, 1, 1), to_rgb(_PRESENT), to_rgb(_ABSENT)])
    for place, rule in enumerate(shown):
        top = height - 0.22 - step * place
        for line, words in enumerate(captions[place]):
            picture.write(EDGE, top - 0.1 - 0.18 * line, words, **{"color": FAINT} if line else {})
        tiles = [(left, inks[pixel_states(rule, shape)])]
        if examples:
            own = images[examples.key == place]
            tiles += [(beside + (wide + _GAP) * k, image) for k, image in enumerate(own)]
        for x, colours in tiles:
            draw_image(image_axes, colours, (x, x + wide, top - tall, top))
            frames.append((x, top - tall, wide, tall))
    edges = [FAINT if frame[0] == left else RULE for frame in frames]
    picture.boxes(frames, "none", edgecolors=edges, linewidths=0.7)
    return picture


def _caption(place: int, rule: Rule, names: list[str]) -> list[str]:
    return [
        f"Rule {place + 1}: class {names[rule.label]}",
        counted(rule.rows, "training row"),
        f"{percent(purity(rule))} pure",
    ]
