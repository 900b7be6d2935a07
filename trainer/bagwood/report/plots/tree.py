"""One tree, with its conditions and what each node predicts."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bagwood.errors import BagwoodError
from bagwood.learners.obstree.rules import rules
from bagwood.learners.text.binary import condition
from bagwood.learners.text.rules import purity, rule_conditions
from bagwood.learners.text.words import Vocabulary, counted
from bagwood.report.drawing.canvas import EDGE, FAINT, INK, PALE, WHOLE_PAGE, Picture, class_fill
from bagwood.report.drawing.text import LINE, SMALL, percent, shortened_apart, widest, wrapped
from bagwood.report.drawing.tree_layout import arrange, top_levels
from bagwood.report.inputs import ReportInputs, check_positive
from bagwood.report.listing import vocabulary_of
from bagwood.report.tasks import view_of
from bagwood.trees import Tree

_LINE, _PAD, _GAP, _DROP = 0.145, 0.05, 0.1, 0.24
_BOX = 3 * _LINE + 2 * _PAD
_MOST_LEVELS, _MOST_NODES = 9, 1000
_RULES_SHOWN = 10


@dataclass(frozen=True)
class _NodeLabel:
    lines: list[str]
    below: list[str]
    """The condition of a split, or what was cut off."""
    fill: Any

    @property
    def box_width(self) -> float:
        return widest(self.lines, SMALL) + 2 * _PAD + 0.04

    @property
    def width(self) -> float:
        return max(self.box_width + _GAP, widest(self.below, SMALL) + _GAP * 1.4)


def plot_tree(
    model: Any,
    index: int = 0,
    depth: int | None = None,
    *,
    title: str = "",
    target: str | int | None = None,
) -> Picture:
    """Draw one of a model's trees.

    Each box shows the node's class and its probability, or its mean target, and the share of the
    tree's rows that reach it. A row goes left if the condition under the box holds. An OBSTree is
    drawn as its chain of rules.

    Parameters
    ----------
    model : estimator, str or path
        A fitted Bagwood estimator, or the address of a run.
    index : int, default=0
        Which tree, counting from 0.
    depth : int, optional
        How many levels to draw, or how many of an OBSTree's rules. The default is as many levels as
        fit across a page, or 10 rules.
    title : str, optional
        The title. By default it names the tree.
    target : str or int, optional
        Which target, by name or number, if the model has several. By default it is the first.

    Returns
    -------
    matplotlib.figure.Figure
        Save it with ``savefig``. A notebook shows it as the value of a cell.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from bagwood import CartClassifier
    >>> from bagwood.report import plot_tree
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> model = CartClassifier(random_state=0).fit(X, y)
    >>> figure = plot_tree(model, depth=2)
    """
    inputs = ReportInputs.of(model, target=target or 0)
    check_positive("depth", depth)
    tree, n_trees = inputs.model.tree(index), inputs.model.n_trees
    title = title or (f"Tree {index:,} (of 0 to {n_trees - 1:,})" if n_trees > 1 else "The tree")
    words = vocabulary_of(inputs)
    if inputs.model.manifest.settings.learner.name == "obstree":
        return _draw_rules(tree, words, depth or _RULES_SHOWN, title)
    drawing = _TreeDrawing(inputs, words, tree, depth or 1)
    for levels in range(2, 0 if depth else _MOST_LEVELS + 1):
        deeper = _TreeDrawing(inputs, words, tree, levels)
        if len(deeper.labels) == len(drawing.labels) or deeper.width > WHOLE_PAGE - 2 * EDGE:
            break
        drawing = deeper
    return _draw_nodes(drawing, view_of(inputs.task).node_words, title)


class _TreeDrawing:
    """The top levels of a tree, with each node's label and place."""

    def __init__(self, inputs: ReportInputs, words: Vocabulary, tree: Tree, depth: int) -> None:
        self.root = top_levels(tree, min(depth, 200))
        nodes = list(self.root.preorder())
        if len(nodes) > _MOST_NODES:
            raise BagwoodError(f"{len(nodes):,} nodes are too many to draw; give a smaller depth.")
        answers, self.labels = view_of(inputs.task).node_answers(tree, nodes, inputs.schema), {}
        for node, (lines, fill) in zip(nodes, answers, strict=True):
            below = [f"{node.n_leaves:,} leaves"] * (node.n_leaves > 1)
            if node.children:
                below = wrapped(condition(node, True, words), 1.6, SMALL, 6)
            share = percent(node.weight / (self.root.weight or 1))
            self.labels[node] = _NodeLabel([*lines, share], below, fill)
        self.places = arrange(self.root, lambda node: self.labels[node].width)
        self.width = max(x + self.labels[node].width / 2 for node, (x, _) in self.places.items())


def _draw_nodes(drawing: _TreeDrawing, answer: str, title: str) -> Picture:
    root, labels, places = drawing.root, drawing.labels, drawing.places
    below = np.zeros(1 + max(level for _, level in places.values()))
    for node, (_, level) in places.items():
        below[level] = max(below[level], _LINE * len(labels[node].below) + _PAD)
    drops = np.append(0, np.cumsum(_BOX + below + _DROP))
    width, height = drawing.width + 2 * EDGE, drops[-1] - _DROP + EDGE
    note = f"Each box: {answer} and the share of the tree's rows. Go left if the condition holds."
    whole = all(node.children or node.n_leaves == 1 for node in places)
    title += f": {counted(root.n_leaves, 'leaf')}"
    title += "" if whole else f", top {counted(len(below) - 1, 'level')}"
    picture = Picture(width, height, title, note)
    shift = EDGE + (picture.get_figwidth() - width) / 2
    boxes, xs, ys = [], [], []
    for node, (x, level) in places.items():
        label, x, top = labels[node], x + shift, height - drops[level]
        boxes.append((x - label.box_width / 2, top - _BOX, label.box_width, _BOX))
        words: dict[str, Any] = {"ha": "center", "size": SMALL}
        for line, text in enumerate(label.lines):
            picture.write(x, top - _PAD - _LINE * (line + 0.5), text, **words)
        for line, text in enumerate(label.below):
            y = top - _BOX - 0.03 - _LINE * (line + 0.5)
            picture.write(x, y, text, color=INK if node.children else FAINT, **words)
        start, fork = top - _BOX - _PAD - _LINE * len(label.below), top - _BOX - below[level] - 0.07
        for child, word in zip(node.children, ("yes", "no"), strict=False):
            to = places[child][0] + shift
            xs += [x, x, to, to, np.nan]
            ys += [start, fork, fork, height - drops[level + 1], np.nan]
            if node is root:
                side = {"x": to - 0.05, "ha": "right"} if word == "yes" else {"x": to + 0.05}
                picture.write(y=fork - 0.06, text=word, size=SMALL, color=FAINT, **side)
    picture.line(xs, ys, color=FAINT, linewidth=0.8)
    outlines = [INK if node.n_leaves == 1 else "#999999" for node in places]
    picture.boxes(
        boxes, [labels[node].fill for node in places], edgecolors=outlines, linewidths=0.8
    )
    return picture


def _draw_rules(tree: Tree, words: Vocabulary, count: int, title: str) -> Picture:
    """Draw an OBSTree as its chain of rules."""
    classes = words.classes
    *branches, rest = rules(tree, len(classes))
    shown, hidden = branches[:count], branches[count:]
    tests = [wrapped(" and ".join(rule_conditions(rule, words)), 5.2) for rule in shown]
    if hidden:
        rows = sum(rule.rows for rule in hidden)
        tests.append([f"… {counted(len(hidden), 'more rule')}, for {counted(rows, 'row')}"])
    tests.append(["All other rows"])
    leaves = [*shown, *[None] * bool(hidden), rest]
    names = shortened_apart(classes, 1.8)
    answers = [
        f"{names[rule.label]}:  p {purity(rule):.2f}, {counted(rule.rows, 'row')}" if rule else ""
        for rule in leaves
    ]
    wide, leaf_wide = max(map(widest, tests)) + 0.2, widest(answers) + 0.2
    talls = [LINE * len(lines) + 0.12 for lines in tests]
    top = sum(talls) + _DROP * (len(tests) - 1) + EDGE
    note = "A row takes the class of the first rule that it meets; p is that class's probability."
    leaf_left = EDGE + wide + 0.55
    title += f": {counted(len(branches), 'rule')}"
    picture = Picture(leaf_left + leaf_wide + EDGE, top, title, note)
    boxes, edge = [], {"color": FAINT, "linewidth": 0.8}
    fills: list[Any] = []
    for lines, tall, rule, answer in zip(tests, talls, leaves, answers, strict=True):
        boxes.append((EDGE, top - tall, wide, tall))
        fills.append(PALE)
        for line, text in enumerate(lines):
            picture.write(EDGE + 0.1, top - 0.06 - LINE * (line + 0.5), text)
        middle = top - tall / 2
        if rule:
            picture.line([EDGE + wide, leaf_left], [middle, middle], **edge)
            boxes.append((leaf_left, middle - 0.14, leaf_wide, 0.28))
            fills.append(class_fill(rule.label, rule.class_weights))
            picture.write(leaf_left + 0.1, middle, answer)
        if rule is not rest:
            picture.line([EDGE + 0.3] * 2, [top - tall, top - tall - _DROP], **edge)
            picture.write(EDGE + 0.36, top - tall - _DROP / 2, "no", size=SMALL, color=FAINT)
        if rule and rule is not rest:
            picture.write(EDGE + wide + 0.16, middle + 0.09, "yes", size=SMALL, color=FAINT)
        top -= tall + _DROP
    picture.boxes(boxes, fills, edgecolors="#999999", linewidths=0.8)
    return picture
