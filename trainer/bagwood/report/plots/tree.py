"""One tree, with its conditions, classes and probabilities."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import colormaps

from bagwood.errors import BagwoodError
from bagwood.learners.obstree.rules import rules
from bagwood.report.listing import Vocabulary
from bagwood.report.plots import canvas
from bagwood.report.plots.canvas import BLUE, EDGE, FAINT, INK, WHOLE_PAGE, Picture, tint
from bagwood.report.plots.lettering import (
    LINE,
    SIZE,
    counted,
    fitted,
    number,
    percent,
    widest,
    wrapped,
)
from bagwood.report.plots.rules import purity
from bagwood.report.plots.tree_layout import Bough, arrange, crown
from bagwood.report.subject import Subject
from bagwood.trees import Tree

_SMALL = SIZE - 1
_LINE, _PAD, _GAP, _DROP = 0.145, 0.05, 0.1, 0.24
_BOX = 3 * _LINE + 2 * _PAD
_MOST_LEVELS, _MOST_NODES = 9, 1000
_RULES_SHOWN = 10


@dataclass(frozen=True)
class _Card:
    lines: list[str]
    below: list[str]
    """The condition of a split, or what was cut off."""

    @property
    def box_width(self) -> float:
        return widest(self.lines, _SMALL) + 2 * _PAD + 0.04

    @property
    def width(self) -> float:
        return max(self.box_width + _GAP, widest(self.below, _SMALL) + _GAP * 1.4)


def plot_tree(model: Any, index: int = 0, depth: int | None = None, *, title: str = "") -> Picture:
    """Tree `index`, down to `depth` levels or rules; by default, as much as fits across a page."""
    subject = Subject.of(model)
    if depth is not None and depth < 1:
        raise BagwoodError(f"depth must be at least 1, not {depth}.")
    tree, n_trees = subject.model.tree(index), subject.model.n_trees
    title = title or (f"Tree {index:,} (of 0 to {n_trees - 1:,})" if n_trees > 1 else "The tree")
    if subject.model.manifest.settings.learner.name == "obstree":
        return _chain(subject, tree, depth or _RULES_SHOWN, title)
    words = Vocabulary.of(subject)
    root, cards, places = _laid_out(subject, words, tree, depth or 1)
    for levels in range(2, 0 if depth else _MOST_LEVELS + 1):
        deeper = _laid_out(subject, words, tree, levels)
        if len(deeper[1]) == len(cards) or _width(*deeper[1:]) > WHOLE_PAGE - 2 * EDGE:
            break
        root, cards, places = deeper
    return _draw(subject, root, cards, places, title)


def _laid_out(
    subject: Subject, words: Vocabulary, tree: Tree, depth: int
) -> tuple[Bough, dict[Bough, _Card], dict[Bough, tuple[float, int]]]:
    root, classes = crown(tree, subject.schema.n_classes, min(depth, 200)), subject.schema.classes
    nodes = [node for node in root.preorder() if isinstance(node, Bough)]
    if len(nodes) > _MOST_NODES:
        raise BagwoodError(f"{len(nodes):,} nodes are too many to draw; give a smaller depth.")
    step = np.ptp([node.mean for node in nodes]) / 100
    cards = {}
    for node in nodes:
        if node.class_weights is None:
            answer = ["mean", number(node.mean, step)]
        else:
            chance = node.class_weights[node.label] / (node.weight or 1)
            answer = [fitted(classes[node.label], 1.1, _SMALL), f"p {chance:.2f}"]
        below = [f"{node.leaves:,} leaves"] * (node.leaves > 1)
        if node.children:
            below = wrapped(words.goes_left(node, node.gaps), 1.6, 4, _SMALL)
        cards[node] = _Card([*answer, percent(node.weight / (root.weight or 1))], below)
    return root, cards, arrange(root, lambda node: cards[node].width)


def _width(cards: dict[Bough, _Card], places: dict[Bough, tuple[float, int]]) -> float:
    return max(x + cards[node].width / 2 for node, (x, _) in places.items())


def _draw(
    subject: Subject,
    root: Bough,
    cards: dict[Bough, _Card],
    places: dict[Bough, tuple[float, int]],
    title: str,
) -> Picture:
    below = np.zeros(1 + max(level for _, level in places.values()))
    for node, (_, level) in places.items():
        below[level] = max(below[level], _LINE * len(cards[node].below) + _PAD)
    drops = np.append(0, np.cumsum(_BOX + below + _DROP))
    width, height = _width(cards, places) + 2 * EDGE, drops[-1] - _DROP + EDGE
    answer = "the class, its probability" if subject.schema.n_classes else "the mean target"
    note = f"Each box: {answer} and the share of the tree's rows. Go left if the condition holds."
    whole = all(node.children or node.leaves == 1 for node in places)
    title += f": {counted(root.leaves, 'leaf')}"
    title += "" if whole else f", top {counted(len(below) - 1, 'level')}"
    picture = Picture(width, height, title, note)
    shift = EDGE + (picture.get_figwidth() - width) / 2
    boxes, xs, ys = [], [], []
    for node, (x, level) in places.items():
        card, x, top = cards[node], x + shift, height - drops[level]
        boxes.append((x - card.box_width / 2, top - _BOX, card.box_width, _BOX))
        words: dict[str, Any] = {"ha": "center", "size": _SMALL}
        for line, text in enumerate(card.lines):
            picture.write(x, top - _PAD - _LINE * (line + 0.5), text, **words)
        for line, text in enumerate(card.below):
            y = top - _BOX - 0.03 - _LINE * (line + 0.5)
            picture.write(x, y, text, color=INK if node.children else FAINT, **words)
        start, fork = top - _BOX - _PAD - _LINE * len(card.below), top - _BOX - below[level] - 0.07
        for child, word in zip(node.children, ("yes", "no"), strict=False):
            to = places[child][0] + shift
            xs += [x, x, to, to, np.nan]
            ys += [start, fork, fork, height - drops[level + 1], np.nan]
            if node is root:
                side = {"x": to - 0.05, "ha": "right"} if word == "yes" else {"x": to + 0.05}
                picture.write(y=fork - 0.06, text=word, size=_SMALL, color=FAINT, **side)
    picture.line(xs, ys, color=FAINT, linewidth=0.8)
    outlines = [INK if node.leaves == 1 else "#999999" for node in places]
    picture.boxes(boxes, _fills(list(places), subject), edgecolors=outlines, linewidths=0.8)
    return picture


def _fills(nodes: list[Bough], subject: Subject) -> list[Any]:
    """Pale, so that the words on them stay legible."""
    if not subject.schema.n_classes:
        means = np.array([node.mean for node in nodes])
        return list(colormaps["Blues"](0.05 + 0.45 * (means - means.min()) / (np.ptp(means) or 1)))
    return [_fill(subject, node.label, node.class_weights) for node in nodes]


def _fill(subject: Subject, label: int, class_weights: Any) -> Any:
    count = subject.schema.n_classes
    hue = canvas.palette(count)[label] if count <= canvas.MOST_COLOURS else BLUE
    return tint(hue, 0.05 + 0.4 * class_weights[label] / (class_weights.sum() or 1))


def _chain(subject: Subject, tree: Tree, count: int, title: str) -> Picture:
    classes, words = subject.schema.classes, Vocabulary.of(subject)
    *branches, rest = rules(tree, len(classes))
    shown, hidden = branches[:count], branches[count:]
    tests = [wrapped(" and ".join(words.conditions(rule)), 5.2, 8) for rule in shown]
    if hidden:
        rows = sum(rule.rows for rule in hidden)
        tests.append([f"… {counted(len(hidden), 'more rule')}, for {counted(rows, 'row')}"])
    tests.append(["All other rows"])
    leaves = [*shown, *[None] * bool(hidden), rest]
    answers = [
        f"{fitted(classes[rule.label], 1.8)}:  p {purity(rule):.2f}, {counted(rule.rows, 'row')}"
        if rule
        else ""
        for rule in leaves
    ]
    wide, leaf_wide = max(map(widest, tests)) + 0.2, widest(answers) + 0.2
    talls = [LINE * len(lines) + 0.12 for lines in tests]
    top = sum(talls) + _DROP * (len(tests) - 1) + EDGE
    note = "A row takes the class of the first rule that it meets; p is that class's probability."
    leaf_left = EDGE + wide + 0.55
    picture = Picture(
        leaf_left + leaf_wide + EDGE, top, f"{title}: {counted(len(branches), 'rule')}", note
    )
    boxes, fills, edge = [], [], {"color": FAINT, "linewidth": 0.8}
    for lines, tall, rule, answer in zip(tests, talls, leaves, answers, strict=True):
        boxes.append((EDGE, top - tall, wide, tall))
        fills.append("#f6f6f6")
        for line, text in enumerate(lines):
            picture.write(EDGE + 0.1, top - 0.06 - LINE * (line + 0.5), text)
        middle = top - tall / 2
        if rule:
            picture.line([EDGE + wide, leaf_left], [middle, middle], **edge)
            boxes.append((leaf_left, middle - 0.14, leaf_wide, 0.28))
            fills.append(_fill(subject, rule.label, rule.class_weights))
            picture.write(leaf_left + 0.1, middle, answer)
        if rule is not rest:
            picture.line([EDGE + 0.3] * 2, [top - tall, top - tall - _DROP], **edge)
            picture.write(EDGE + 0.36, top - tall - _DROP / 2, "no", size=_SMALL, color=FAINT)
        if rule and rule is not rest:
            picture.write(EDGE + wide + 0.16, middle + 0.09, "yes", size=_SMALL, color=FAINT)
        top -= tall + _DROP
    picture.boxes(boxes, fills, edgecolors="#999999", linewidths=0.8)
    return picture
