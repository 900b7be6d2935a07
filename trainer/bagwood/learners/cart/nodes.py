"""A CART tree's nodes and cp table, in memory and as stored. Beside the fields of a binary tree:

| Field | One per | Meaning |
|---|---|---|
| `node_rows` | node | Its draws, whatever their weight |
| `split_cp`, `split_gain` | split | The least `cp` that prunes it, and its fall in impurity |
| `split_gaps` | split | 1 if some of its rows lacked the value that it tests |
| `class_weight` | class in a leaf | Its exact weight, so that pruning settles ties as growing did |
| `cp_value`, `cp_splits`, `cp_error`, `cp_xerror`, `cp_xstd` | table row | As in `CpRow` |
"""

from dataclasses import dataclass, field, replace
from numbers import Real
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bagwood.errors import BagwoodError
from bagwood.learners.nodes import Node, from_nodes, to_nodes
from bagwood.trees import Tree

_TABLE_FIELDS = {
    "cp_value": "float64",
    "cp_splits": "int32",
    "cp_error": "float64",
    "cp_xerror": "float64",
    "cp_xstd": "float64",
}
CART_FIELDS = {
    "node_rows": "int64",
    "split_cp": "float64",
    "split_gain": "float64",
    "split_gaps": "uint8",
    "class_weight": "float64",
    **_TABLE_FIELDS,
}


class CpRow(NamedTuple):
    """One subtree. Errors are relative to the root's, and NaN where not cross-validated."""

    cp: float
    splits: int
    rel_error: float
    xerror: float
    xstd: float


@dataclass(eq=False)
class CartNode(Node):
    """A node with what pruning needs: its draws, and the least `cp` that prunes it."""

    class_weights: NDArray[np.float64] = field(default_factory=lambda: np.zeros(1))
    rows: int = 0
    cp: float = 0.0

    @property
    def risk(self) -> float:
        """The weight that it would misclassify as a leaf."""
        return float(self.class_weights.sum() - self.class_weights.max())

    def pruned(self, cp: float) -> "CartNode":
        """Returns a copy without the splits that are worth `cp` or less."""
        if self.is_leaf or self.cp <= cp:
            return CartNode(class_weights=self.class_weights, rows=self.rows, cp=self.cp)
        left, right = (child.pruned(cp) for child in self.children)
        return replace(self, left=left, right=right)


def store(root: CartNode, table: list[CpRow]) -> Tree:
    """Returns the stored form of a tree and its cp table."""
    nodes = list(root.preorder())
    splits = [node for node in nodes if not node.is_leaf]
    by_class = np.array([node.class_weights for node in nodes if node.is_leaf])
    own = {
        "node_rows": [node.rows for node in nodes],
        "split_cp": [node.cp for node in splits],
        "split_gain": [node.gain for node in splits],
        "split_gaps": [node.gaps for node in splits],
        "class_weight": by_class[by_class > 0],
        **dict(zip(_TABLE_FIELDS, zip(*table, strict=True), strict=True)),
    }
    arrays = {name: np.array(own[name], dtype) for name, dtype in CART_FIELDS.items()}
    return from_nodes(root) | arrays


def cp_table(tree: Tree) -> list[CpRow]:
    """Returns the rows from the root alone to the tree as grown. Pruning leaves them all."""
    return [CpRow(*row) for row in zip(*(tree[n].tolist() for n in _TABLE_FIELDS), strict=True)]


def best_row(table: list[CpRow], standard_errors: float = 0) -> CpRow:
    """The smallest tree whose cross-validated error is that near to the least."""
    least = min(table, key=lambda row: row.xerror)
    bar = least.xerror + standard_errors * least.xstd
    return next((row for row in table if row.xerror <= bar), table[-1])


def cart_nodes(tree: Tree, n_classes: int) -> CartNode:
    """`to_nodes`, with exact class weights and each node's rows, cp and gain."""
    present = np.zeros((len(tree["leaf_value"]), n_classes), bool)
    present[np.arange(len(present)), tree["leaf_value"]] = True
    present[tree["mixed_leaf"], tree["mixed_class"]] = True
    by_class = np.zeros(present.shape)
    by_class[present] = tree["class_weight"]
    rows = iter(tree["node_rows"].tolist())
    parts = tree["split_cp"], tree["split_gain"], tree["split_gaps"] != 0
    splits = zip(*(part.tolist() for part in parts), strict=True)

    def filled(plain: Node) -> CartNode:
        node = CartNode(**vars(plain), rows=next(rows))
        if plain.left is None or plain.right is None:
            node.class_weights = by_class[node.leaf]
        else:
            node.cp, node.gain, node.gaps = next(splits)
            node.left, node.right = left, right = filled(plain.left), filled(plain.right)
            node.class_weights = left.class_weights + right.class_weights
        node.weight = float(node.class_weights.sum())
        return node

    return filled(to_nodes(tree, n_classes))


def prune(tree: Tree, cp: float) -> Tree:
    """The subtree without the splits that are worth `cp` or less."""
    if not (isinstance(cp, Real) and float(cp) >= 0):
        raise BagwoodError(f"cp must be a number of at least 0, not {cp!r}.")
    n_classes = 1 + int(max(tree["leaf_value"].max(), tree["mixed_class"].max(initial=0)))
    return store(cart_nodes(tree, n_classes).pruned(cp), cp_table(tree))
