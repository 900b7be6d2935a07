"""What Shapley values need to know of each split, whatever the row."""

from typing import NamedTuple

from bagwood.kernels.jit import inline, kernel
from bagwood.kernels.simd.span import Span, spans


class Paths(NamedTuple):
    """A branch is numbered by its place on the path from the root.

    The split at depth `d` has the branches `2 * d + 1` on the left and `2 * d + 2` on the right.
    """

    left_share: Span
    """Per split: the share of its training weight that went left."""
    earlier_branch: Span
    """Per split: the last branch above it that tested the same feature, or 0 if none did."""
    earlier_share: Span
    """Per split: the product of the shares of all such branches."""
    depth: Span
    """Per tree: the most splits on a path."""
    distinct: Span
    """Per tree: the most different features on a path."""


class PathMemory(NamedTuple):
    """Working memory. `last_branch` has a zero for each feature, and the rest a cell a node."""

    last_branch: Span
    splits: Span
    features: Span
    reals: Span


@inline
def _weigh(features: Span, leaf_weights: Span, left_share: Span, subtrees: Span) -> None:
    """Goes backwards, so that a split comes after its children."""
    split, leaf, top = len(left_share), len(leaf_weights), 0
    for node in range(len(features) - 1, -1, -1):
        if features[node] < 0:
            leaf, top = leaf - 1, top + 1
            subtrees[top - 1] = leaf_weights[leaf]
        else:
            split, top = split - 1, top - 1
            subtrees[top - 1] += subtrees[top]
            left_share[split] = subtrees[top] / subtrees[top - 1] if subtrees[top - 1] > 0 else 0.5


@kernel
def trace_paths(
    features: Span, starts: Span, leaf_weights: Span, out: Paths, memory: PathMemory
) -> None:
    """Fills `out` from whole trees in preorder. Its `depth` and `distinct` start as zeros."""
    nodes, paths, above = spans(features), spans(out), spans(memory)
    _weigh(nodes, spans(leaf_weights), paths.left_share, above.reals)
    shares, split = above.reals, 0  # Of each branch, times those of the earlier ones.
    shares[0] = 1.0
    for tree in range(len(starts) - 1):
        depth = distinct = 0
        for node in range(starts[tree], starts[tree + 1]):
            feature = nodes[node]
            if feature >= 0:
                earlier, left = above.last_branch[feature], paths.left_share[split]
                paths.earlier_branch[split], paths.earlier_share[split] = earlier, shares[earlier]
                shares[2 * depth + 1] = shares[earlier] * left
                shares[2 * depth + 2] = shares[earlier] * (1 - left)
                above.last_branch[feature] = 2 * depth + 1
                above.splits[depth], above.features[depth] = split, feature
                split, depth, distinct = split + 1, depth + 1, distinct + (earlier == 0)
                paths.depth[tree] = max(paths.depth[tree], depth)
                paths.distinct[tree] = max(paths.distinct[tree], distinct)
                continue
            while depth and above.last_branch[above.features[depth - 1]] == 2 * depth:
                depth -= 1
                earlier = paths.earlier_branch[above.splits[depth]]
                above.last_branch[above.features[depth]] = earlier
                distinct -= earlier == 0
            if depth:
                above.last_branch[above.features[depth - 1]] = 2 * depth
