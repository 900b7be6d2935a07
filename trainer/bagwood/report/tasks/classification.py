"""What a report shows of a model that predicts classes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.data.schema import Schema
from bagwood.ensemble.scores import Scores
from bagwood.learners.text.words import counted
from bagwood.report.drawing import canvas
from bagwood.report.drawing.canvas import (
    BLUE,
    EDGE,
    FAINT,
    ORANGE,
    PALE,
    PAPER,
    RULE,
    Picture,
)
from bagwood.report.drawing.text import SMALL, percent, shortened, shortened_apart, ticks, widest
from bagwood.report.drawing.tree_layout import DrawnNode
from bagwood.report.inputs import ReportInputs
from bagwood.report.tasks.base import NodeAnswer, RowLabels, TaskView
from bagwood.report.tasks.class_scores import class_findings, class_measures, class_table
from bagwood.report.tasks.class_surface import draw_class_surface
from bagwood.report.tasks.confusion import plot_confusion, training_confusion
from bagwood.trees import Tree

_STEP, _THUMB = 0.48, 0.42
_NAMED_CLASSES = 3


def _confusion_pictures(inputs: ReportInputs) -> list[Picture]:
    sides = inputs.scored_sides[:1] + ["training"] * bool(training_confusion(inputs.model))
    return [plot_confusion(inputs, side=side) for side in sides]


def class_weights_below(tree: Tree, node: DrawnNode, n_classes: int) -> NDArray[np.float64]:
    weights = tree["leaf_weight"][node.leaves].astype(float)
    own = slice(*np.searchsorted(tree["mixed_leaf"], (node.leaves.start, node.leaves.stop)))
    mixed = tree["mixed_leaf"][own] - node.first_leaf
    parts = weights[mixed] * tree["mixed_share"][own]
    weights[mixed] = 0
    classes = np.append(tree["leaf_value"][node.leaves], tree["mixed_class"][own])
    return np.bincount(classes, np.append(weights, parts), n_classes).astype(np.float64)


def _node_answers(tree: Tree, nodes: list[DrawnNode], schema: Schema) -> list[NodeAnswer]:
    answers, names = [], shortened_apart(schema.classes, 1.1, SMALL)
    for node in nodes:
        weights = class_weights_below(tree, node, schema.n_classes)
        label = int(tree["leaf_value"][node.first_leaf] if node.n_leaves == 1 else weights.argmax())
        chance = weights[label] / (node.weight or 1)
        lines = [names[label], f"p {chance:.2f}"]
        answers.append((lines, canvas.class_fill(label, weights)))
    return answers


def _by_margin(tally: Any, rows: NDArray[Any]) -> NDArray[Any]:
    # Of two ties, that among more trees is the greater dispute.
    return np.lexsort((-tally.voters[rows], tally.margin[rows]))


def _draw_votes(
    inputs: ReportInputs, scores: Scores, places: NDArray[Any], images: Any, labels: RowLabels
) -> Picture:
    classes, tally = [*shortened_apart(inputs.schema.classes, 1.15), "(new)"], scores.tally
    truths = scores.truth[places].tolist()
    title, note, names = labels
    answers = [f"true: {classes[t]}" if t >= 0 else "" for t in truths]
    text_left = EDGE + (0 if images is None else _THUMB + 0.1)
    left = text_left + widest([*names, *answers]) + 0.15
    slot = min(widest(classes[:200]) + 0.95, 2.25)
    wide = max(2.8, slot * min(_NAMED_CLASSES, len(classes) - 1))
    height = 0.5 + _STEP * len(places)
    soft = tally.task.soft
    note = f"The leading classes{'; the true one is blue and ticked' * any(answers)}. {note}"
    picture = Picture(left + wide + EDGE + 0.2, height, title, note)
    image_axes = None if images is None else picture.image_axes()
    boxes, colours = [], []
    for line, (place, truth) in enumerate(zip(places, truths, strict=True)):
        top = height - _STEP * line
        if image_axes and inputs.image_shape:
            across, down = canvas.fit_in(inputs.image_shape, _THUMB)
            canvas.draw_image(image_axes, images[line], (EDGE, EDGE + across, top - down, top))
            picture.boxes([(EDGE, top - down, across, down)], "none", edgecolors=RULE, linewidths=1)
        picture.write(text_left, top - 0.12, names[line], color=FAINT)
        picture.write(text_left, top - 0.3, answers[line])
        shares = tally.part(slice(place, place + 1)).shares[0]
        leaders = [k for k in np.argsort(-shares, kind="stable")[:_NAMED_CLASSES] if shares[k]]
        if 0 <= truth < len(shares) and shares[truth] and truth not in leaders:
            leaders[-1] = truth
        boxes.append((left, top - 0.38, wide, 0.15))
        colours.append(PALE)
        start, words = left, []
        for label in leaders:
            boxes.append((start, top - 0.38, wide * shares[label], 0.15))
            colours.append(BLUE if label == truth else ORANGE)
            start += wide * shares[label]
            amount = percent(shares[label])
            amount = amount if soft else counted(int(tally.totals[place, label]), "vote")
            words.append(f"{'✓ ' * int(label == truth)}{classes[label]}: {amount}")
        picture.write(left, top - 0.12, shortened("    ".join(words), wide + 0.2))
    picture.boxes(boxes, colours, edgecolors=PAPER, linewidths=1)
    axes = picture.panel(left, 0.5, wide, 0.01)
    axes.set(xlim=(0, 100), yticks=[])
    label = "Mean probability" if soft else "Share of the votes"
    canvas.label_axis(axes.xaxis, label, ticks(0, 100, 5, "%"))
    return picture


VIEW = TaskView(
    target_words="{classes}",
    truth_words="class",
    node_words="the class, its probability",
    error_label="Error",
    error_unit="%",
    error_from_loss=lambda share_wrong: 100 * share_wrong,
    permutation_loss=lambda version: "error (points)" if version == 1 else "Brier score (points)",
    permutation_scale=100,
    shows_images=True,
    measures=class_measures,
    findings=class_findings,
    detail_table=class_table,
    score_pictures=_confusion_pictures,
    node_answers=_node_answers,
    dispute_order=_by_margin,
    draw_disputed=_draw_votes,
    draw_surface=draw_class_surface,
    round_targets=lambda classes: classes,
)
