"""What a tree that corrects a model is split on, and what its leaves then add to the scores."""

import numpy as np
from numpy.typing import NDArray

from bagwood.kernels.boost.answers import Floats, curvature, residual
from bagwood.kernels.jit import kernel

_LARGEST_CLASS_STEP = 4.0
"""Newton's step overshoots where a rare class is all but certain."""


@kernel
def fill_split_targets(
    y: Floats, answers: Floats, signs: Floats, floor: float, targets: Floats, curvatures: Floats
) -> None:
    """Reduces each row's class residuals to one Newton step, by adding them with `signs`."""
    for row in range(len(y)):
        slope, bend = 0.0, floor
        for k in range(answers.shape[1]):
            slope += signs[k] * residual(y[row], answers, row, k)
            bend += curvature(answers[row, k], True)
        targets[row], curvatures[row] = slope / bend, bend


@kernel
def link_parents(
    features: NDArray[np.int32], parents: NDArray[np.uint32], leaf_nodes: NDArray[np.uint32]
) -> None:
    """Finds each node's parent, and each leaf's node, in a tree that is stored in preorder."""
    parent = leaf = 0
    for node in range(len(features)):
        parents[node] = parent
        if features[node] >= 0:
            parent = node
            continue
        leaf_nodes[leaf], leaf, child = node, leaf + 1, node
        while child and child != parents[child] + 1:  # Climb until a left child is complete.
            child = int(parents[child])
        parent = int(parents[child])


@kernel
def fit_nodes(
    y: Floats,
    weights: Floats,
    answers: Floats,
    is_class: bool,
    nodes: NDArray[np.uint32],
    parents: NDArray[np.uint32],
    shrinkage: float,
    step: float,
    values: Floats,
    curvatures: Floats,
    scores: Floats,
) -> None:
    """Fills `values` (node, score), and adds to each row's `scores` that of its node in `nodes`.

    Each node takes Newton's step, drawn toward its parent's as if by rows of weight `shrinkage`.
    `values` and `curvatures` must start as zeros.
    """
    n_scores = answers.shape[1]
    for row in range(len(y)):
        node, weight = nodes[row], weights[row]
        for k in range(n_scores):
            values[node, k] += weight * residual(y[row], answers, row, k)
            curvatures[node, k] += weight * curvature(answers[row, k], is_class)
    for child in range(len(parents) - 1, 0, -1):
        for k in range(n_scores):
            values[parents[child], k] += values[child, k]
            curvatures[parents[child], k] += curvatures[child, k]
    largest = step * _LARGEST_CLASS_STEP if is_class else np.inf
    for child in range(len(parents)):
        for k in range(n_scores):
            prior = values[parents[child], k] if child else 0.0
            value = step * values[child, k] + shrinkage * prior
            value /= curvatures[child, k] + shrinkage
            values[child, k] = min(max(value, -largest), largest)
    for row in range(len(y)):
        node = nodes[row]
        for k in range(n_scores):
            scores[row, k] += values[node, k]


@kernel
def add_leaf_scores(values: Floats, leaves: NDArray[np.uint32], scores: Floats) -> None:
    """Adds to each row's scores the `values` (leaf, score) of its `leaves` (tree, row)."""
    for tree in range(leaves.shape[0]):
        for row in range(leaves.shape[1]):
            leaf = leaves[tree, row]
            for k in range(values.shape[1]):
                scores[row, k] += values[leaf, k]
