"""Trees by their nodes, which are numbered in preorder, as scikit-learn numbers them."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix, hstack
from scipy.special import entr

from bagwood.errors import BagwoodError
from bagwood.learners.structure import Structure
from bagwood.predict.model import Model
from bagwood.tasks import task_of
from bagwood.trees import TreeBlock

_NO_CHILD, _NO_TEST = -1, -2


def has_nodes(model: Model) -> bool:
    return "threshold" in model.manifest.layout.fields


def node_numbers(model: Model, leaves: NDArray[np.intp]) -> NDArray[np.intp]:
    """Turns numbers among each tree's leaves, as (row, tree), into numbers among its nodes."""
    return np.hstack(
        [nodes - trees.starts["feature"][:-1] for trees, nodes in _by_block(model, leaves)]
    )


def paths_to(model: Model, leaves: NDArray[np.intp]) -> tuple[csr_matrix, NDArray[np.int64]]:
    """Which nodes lie on the way to `leaves`, and where each tree's nodes begin."""
    if not has_nodes(model):
        raise BagwoodError("decision_path needs binary trees. Of an OBSTree, apply gives the rule.")
    paths, counts = [], [np.zeros(1, np.int64)]
    for trees, nodes in _by_block(model, leaves):
        paths.append(_paths(Structure.of(trees.arrays["feature"]), nodes))
        counts.append(np.diff(trees.starts["feature"]))
    return hstack(paths, "csr"), np.concatenate(counts).cumsum()


def _by_block(model: Model, leaves: NDArray[np.intp]) -> Iterator[tuple[TreeBlock, NDArray[Any]]]:
    """Each block, and the numbers within it of the nodes that the rows reach."""
    for trees in model.blocks():
        own, leaves = np.hsplit(leaves, [len(trees)])
        yield trees, np.flatnonzero(trees.arrays["feature"] < 0)[own + trees.first_leaves.T]


def _paths(structure: Structure, reached: NDArray[np.intp]) -> csr_matrix:
    parents, lengths = structure.parents, structure.depths[reached] + 1
    nodes, places = reached.ravel(), lengths.cumsum() - 1
    columns = np.empty(lengths.sum(), np.int32)
    while len(nodes):  # From the leaves up, which fills each path from its end.
        columns[places] = nodes
        below_root = parents[nodes] >= 0
        nodes, places = parents[nodes[below_root]], places[below_root] - 1
    starts = np.append(0, lengths.sum(axis=1).cumsum())
    shape = len(reached), len(parents)
    return csr_matrix((np.ones(len(columns), np.int64), columns, starts), shape)


class NodeArrays:
    """One tree as arrays with an entry for each node, under the names of scikit-learn's `tree_`."""

    def __init__(self, member: Any) -> None:
        self._member, self._trees = member, next(member.model_.blocks())
        arrays, schema = self._trees.arrays, member.model_.manifest.schema
        self._task = task_of(schema, soft=bool(schema.n_classes))
        self._structure = structure = Structure.of(arrays["feature"])
        self.node_count, self.n_leaves = len(structure.ends), len(structure.leaves)
        self.max_depth = int(structure.depths.max())
        self.n_features, self.n_outputs = member.model_.manifest.n_features, self._task.n_targets
        self.n_classes = np.array([task.n_classes or 1 for task in self._task.per_target])
        self.max_n_classes = int(self.n_classes.max())
        self.children_left, self.children_right = (
            self._per_node(children, _NO_CHILD) for children in structure.children
        )
        self.feature = np.where(structure.is_split, arrays["feature"], _NO_TEST).astype(np.intp)
        self.missing_go_to_left = self._per_node(arrays["missing_left"], 0)
        self._leaf_weights = arrays["leaf_weight"].astype(np.float64)
        self.weighted_n_node_samples = structure.over_leaves(np.add, self._leaf_weights)
        # A tree does not record how many distinct rows a node has.
        self.n_node_samples = np.rint(self.weighted_n_node_samples).astype(np.intp)

    @cached_property
    def threshold(self) -> NDArray[np.float64]:
        """A row goes left if its value is at most this."""
        thresholds = self._trees.arrays["threshold"]
        if np.isnan(thresholds).any():
            raise BagwoodError(
                "This tree splits a category by sets of levels, which no threshold can express. "
                "Show it with tree_text or plot_tree from bagwood.report."
            )
        return self._per_node(thresholds, _NO_TEST)

    @cached_property
    def value(self) -> NDArray[np.float64]:
        """As (node, target, class): the weighted mean of the shares or values of its leaves."""
        structure, answers = self._structure, self._task.leaf_answers(self._trees)
        means = structure.over_leaves(np.add, answers * self._leaf_weights[:, None])
        means /= self.weighted_n_node_samples[:, None]
        means[structure.leaves] = answers
        value = np.zeros((self.node_count, self.n_outputs, self.max_n_classes))
        for target, own in enumerate(self._task.by_target(means)):
            value[:, target, : own.shape[1]] = own
        return value

    @cached_property
    def impurity(self) -> NDArray[np.float64]:
        """NaN in regression, since a leaf does not record how much its rows vary."""
        if not self._task.n_classes:
            return np.full(self.node_count, np.nan)
        shares, grown_with = self.value, self._member.model_.manifest.settings.learner.parameters()
        is_gini = "gini" in (grown_with.get("criterion"), grown_with.get("split"))  # CART's name.
        terms = shares * (1 - shares) if is_gini else entr(shares) / np.log(2)
        return terms.sum(axis=2).mean(axis=1)

    def apply(self, X: Any) -> NDArray[np.intp]:
        """The node that each row ends in."""
        return self._member.apply(X)

    def decision_path(self, X: Any) -> csr_matrix:
        """Which nodes each row passes through."""
        return self._member.decision_path(X)

    def compute_feature_importances(self, normalize: bool = True) -> NDArray[np.float64]:
        """Each feature's fall in impurity, as a share of them all or else per unit of weight."""
        gains = np.zeros(self.n_features)
        gains[self._trees.arrays["used_feature"]] = self._trees.arrays["used_gain"]
        return gains / ((gains.sum() or 1) if normalize else self.weighted_n_node_samples[0])

    def _per_node(self, at_splits: NDArray[Any], at_leaves: int) -> NDArray[Any]:
        values = np.full(self.node_count, at_leaves, at_splits.dtype)
        values[self._structure.is_split] = at_splits
        return values
