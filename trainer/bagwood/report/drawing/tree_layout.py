"""The geometry of a drawn tree: its top levels, and where their boxes go."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bagwood.learners.nodes import Node
from bagwood.trees import Tree


@dataclass(eq=False)
class DrawnNode(Node):
    """A node that knows which leaves are below it, even if its children are not drawn."""

    first_leaf: int = 0
    n_leaves: int = 1

    @property
    def leaves(self) -> slice:
        return slice(self.first_leaf, self.first_leaf + self.n_leaves)


Places = dict[DrawnNode, tuple[float, int]]
"""The centre and the level of each node. The root comes first."""


def top_levels(tree: Tree, depth: int) -> DrawnNode:
    """Link the nodes down to `depth`. It makes no object for the rest, which may be millions."""
    features, thresholds = tree["feature"], tree["threshold"]
    leaves_before = np.append(0, np.cumsum(features < 0))
    # In preorder, a subtree ends where its leaves first outnumber its splits.
    surplus = 2 * leaves_before - np.arange(len(leaves_before))
    categories_before = np.append(0, np.cumsum(np.isnan(thresholds)))
    level_starts = np.append(0, np.cumsum(tree["level_count"]))

    def build(first: int, end: int, levels_left: int) -> DrawnNode:
        n_leaves = int(leaves_before[end] - leaves_before[first])
        node = DrawnNode(first_leaf=int(leaves_before[first]), n_leaves=n_leaves)
        node.weight = float(tree["leaf_weight"][node.leaves].astype(float).sum())
        if n_leaves == 1 or not levels_left:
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


def arrange(root: DrawnNode, width_of: Callable[[DrawnNode], float]) -> Places:
    """Place the nodes, with the left edge of the drawing at 0.

    Subtrees move together until their outlines touch on some level, as in Reingold and Tilford's
    layout, so a lopsided tree stays narrow.
    """
    offsets: dict[DrawnNode, float] = {}

    def outline(node: DrawnNode) -> list[tuple[float, float]]:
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
