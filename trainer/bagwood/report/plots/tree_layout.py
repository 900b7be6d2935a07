"""The geometry of a drawn tree: its top levels, and where their boxes go."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bagwood.learners.nodes import Node
from bagwood.trees import Tree


@dataclass(eq=False)
class Bough(Node):
    """A node that knows what is below it, even where its children were cut off."""

    leaves: int = 1
    label: int = -1
    gaps: bool = False
    """Whether the tree records that this split met missing values."""

    @property
    def children(self) -> list["Bough"]:
        return [child for child in (self.left, self.right) if isinstance(child, Bough)]


def crown(tree: Tree, n_classes: int, depth: int) -> Bough:
    """The nodes down to `depth`. It makes no object for the rest, which may be millions."""
    features, thresholds = tree["feature"], tree["threshold"]
    leaves_before = np.append(0, np.cumsum(features < 0))
    # In preorder, a subtree ends where its leaves first outnumber its splits.
    surplus = 2 * leaves_before - np.arange(len(leaves_before))
    categories_before = np.append(0, np.cumsum(np.isnan(thresholds)))
    level_starts = np.append(0, np.cumsum(tree["level_count"]))

    def build(first: int, end: int, levels_left: int) -> Bough:
        node = _summed(tree, n_classes, int(leaves_before[first]), int(leaves_before[end]))
        if node.leaves == 1 or not levels_left:
            return node
        split = first - leaves_before[first]
        node.feature, node.threshold = int(features[first]), float(thresholds[split])
        node.missing_left = bool(tree["missing_left"][split])
        node.gaps = "split_gaps" in tree and bool(tree["split_gaps"][split])
        if np.isnan(node.threshold):
            own = categories_before[split]
            node.levels = frozenset(tree["levels"][slice(*level_starts[own : own + 2])].tolist())
        middle = first + 1 + int(np.argmax(surplus[first + 1 : end] > surplus[first + 1]))
        node.left = build(first + 1, middle, levels_left - 1)
        node.right = build(middle, end, levels_left - 1)
        return node

    return build(0, len(features), depth)


def _summed(tree: Tree, n_classes: int, first: int, end: int) -> Bough:
    weights, values = tree["leaf_weight"][first:end].astype(float), tree["leaf_value"][first:end]
    node = Bough(weight=float(weights.sum()), leaves=end - first)
    if not n_classes:
        node.mean = float(values[0] + (values - values[0]) @ weights / (node.weight or 1))
        return node
    own = slice(*np.searchsorted(tree["mixed_leaf"], (first, end)))
    mixed = tree["mixed_leaf"][own] - first
    parts = weights[mixed] * tree["mixed_share"][own]
    weights[mixed] = 0
    node.class_weights = np.bincount(
        np.append(values, tree["mixed_class"][own]), np.append(weights, parts), n_classes
    ).astype(np.float64)
    node.label = int(values[0] if node.leaves == 1 else node.class_weights.argmax())
    return node


def arrange(root: Bough, width_of: Callable[[Bough], float]) -> dict[Bough, tuple[float, int]]:
    """Each node's centre and level, with the left edge at 0.

    Subtrees move together until their outlines touch on some level, as in Reingold and Tilford's
    layout, so a lopsided tree stays narrow.
    """
    offsets: dict[Bough, float] = {}

    def outline(node: Bough) -> list[tuple[float, float]]:
        own = [(-width_of(node) / 2, width_of(node) / 2)]
        if not node.children:
            return own
        left, right = map(outline, node.children)
        offsets[node] = half = max(a[1] - b[0] for a, b in zip(left, right, strict=False)) / 2
        left = [(low - half, high - half) for low, high in left]
        right = [(low + half, high + half) for low, high in right]
        both = [(a[0], b[1]) for a, b in zip(left, right, strict=False)]
        return own + both + left[len(both) :] + right[len(both) :]

    places = {root: (-min(low for low, _ in outline(root)), 0)}
    pending = [root]
    while pending:
        x, level = places[node := pending.pop()]
        for child, sign in zip(node.children, (-1, 1), strict=False):
            places[child] = x + sign * offsets[node], level + 1
            pending.append(child)
    return places
