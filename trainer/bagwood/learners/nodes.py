"""A binary tree as linked Python objects, for printing, drawing and building by hand."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from bagwood.trees import Tree, stored_gains


@dataclass(eq=False)
class Node:
    """A split or a leaf. Its answer is its `class_weights` if it has any, and else its `mean`."""

    feature: int = -1
    """-1 for a leaf."""
    threshold: float = math.nan
    """`x <= threshold` goes left. NaN for a leaf, and for a split on a category."""
    levels: frozenset[int] | None = None
    """For a split on a category: the levels that go the opposite way to a missing value."""
    missing_left: bool = False
    left: Self | None = field(default=None, repr=False)
    right: Self | None = field(default=None, repr=False)
    leaf: int = -1
    """A leaf's number within its tree."""
    weight: float = 0.0
    class_weights: NDArray[np.float64] | None = None
    mean: float = math.nan
    gain: float = 0.0
    """A split's weighted fall in impurity. A stored tree keeps only each feature's total."""
    gaps: bool = False
    """Whether this split met missing values in training. Only a CART tree records that."""

    @property
    def is_leaf(self) -> bool:
        return self.feature < 0

    @property
    def children(self) -> list[Self]:
        return [child for child in (self.left, self.right) if child is not None]

    def preorder(self) -> Iterator[Self]:
        pending = [self]
        while pending:
            yield (node := pending.pop())
            if not node.is_leaf:
                pending += reversed(node.children)


def to_nodes(tree: Tree, n_classes: int) -> Node:
    """Link a stored tree's nodes and return the root.

    Each split's weights and mean are those of the leaves below it.
    """
    leaves = _leaf_nodes(tree, n_classes)
    thresholds, missing_left = tree["threshold"].tolist(), tree["missing_left"].tolist()
    level_sets = np.split(tree["levels"], np.cumsum(tree["level_count"]))[:-1]
    subtrees: list[Node] = []
    for feature in reversed(tree["feature"].tolist()):  # Backwards, children come first.
        if feature < 0:
            subtrees.append(leaves.pop())
            continue
        left, right = subtrees.pop(), subtrees.pop()
        node = Node(feature, thresholds.pop(), None, bool(missing_left.pop()), left, right)
        if math.isnan(node.threshold):
            node.levels = frozenset(level_sets.pop().tolist())
        node.weight = left.weight + right.weight
        if left.class_weights is not None and right.class_weights is not None:
            node.class_weights = left.class_weights + right.class_weights
        else:
            node.mean = left.mean + (right.mean - left.mean) * (right.weight / (node.weight or 1))
        subtrees.append(node)
    return subtrees[0]


def _leaf_nodes(tree: Tree, n_classes: int) -> list[Node]:
    weights, values = tree["leaf_weight"].astype(np.float64), tree["leaf_value"]
    leaves = [Node(leaf=leaf, weight=weight) for leaf, weight in enumerate(weights.tolist())]
    if not n_classes:
        for node, mean in zip(leaves, values.tolist(), strict=True):
            node.mean = mean
        return leaves
    shares = np.zeros((len(leaves), n_classes))
    shares[np.arange(len(leaves)), values] = 1
    shares[tree["mixed_leaf"], tree["mixed_class"]] = tree["mixed_share"]
    shares /= shares.sum(axis=1, keepdims=True)
    for node, class_weights in zip(leaves, shares * weights[:, None], strict=True):
        node.class_weights = class_weights
    return leaves


def from_nodes(root: Node) -> Tree:
    """Convert a classification tree's linked nodes to its stored arrays.

    A split needs its test and `gain`. A leaf needs `class_weights`.
    """
    nodes = list(root.preorder())
    splits = [node for node in nodes if not node.is_leaf]
    level_sets = [sorted(node.levels) for node in splits if node.levels is not None]
    gains: dict[int, float] = defaultdict(float)
    for node in splits:
        gains[node.feature] += node.gain
    return {
        **_leaf_fields([node for node in nodes if node.is_leaf]),
        "used_feature": np.array(sorted(gains), np.int32),
        "used_gain": stored_gains(np.array([gains[feature] for feature in sorted(gains)])),
        "feature": np.array([node.feature for node in nodes], np.int32),
        "threshold": np.array(
            [node.threshold if node.levels is None else math.nan for node in splits], np.float64
        ),
        "missing_left": np.array([node.missing_left for node in splits], np.uint8),
        "level_count": np.array([len(levels) for levels in level_sets], np.int32),
        "levels": np.array([level for levels in level_sets for level in levels], np.uint16),
    }


def _leaf_fields(leaves: list[Node]) -> Tree:
    by_class = np.array([node.class_weights for node in leaves], np.float64)
    values, weights = by_class.argmax(axis=1).astype(np.int32), by_class.sum(axis=1)
    present = by_class > 0
    leaf, label = np.nonzero(present & (present.sum(axis=1, keepdims=True) > 1))
    return {
        "leaf_value": values,
        "leaf_weight": weights.astype(np.float32),
        "mixed_leaf": leaf.astype(np.int32),
        "mixed_class": label.astype(np.int32),
        "mixed_share": (by_class[leaf, label] / weights[leaf]).astype(np.float32),
    }
