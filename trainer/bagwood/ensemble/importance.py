"""How much each feature matters: by impurity, and by shuffling it among out-of-bag rows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.kernels.encode.encoded import Encoded
from bagwood.kernels.sample import draw_distinct, shuffled_order
from bagwood.kernels.sparse.encoded import SparseEncoded
from bagwood.kernels.sparse.shuffle import shuffled_leaves
from bagwood.learners.base import Learner
from bagwood.learners.contract import Router, Table
from bagwood.sparse import Rows, SparseRows
from bagwood.tasks.base import Task
from bagwood.trees import Tree, TreeBlock

PERMUTATION_FIELD = "used_loss"
_MOST_ROWS = 5000
_SLAB_CELLS = 2**23
_LEAST_SLAB_ROWS = 200


def permutation_losses(
    tree: Tree,
    learner: Learner,
    task: Task,
    table: Table,
    rows: NDArray[np.uint32],
    y: NDArray[Any],
    seed: np.uint64,
) -> NDArray[np.float64]:
    """Per used feature, the rise in Brier score or mean squared error on `rows` (targets `y`)."""
    used = tree["used_feature"]
    if not len(rows) or not len(used):
        return np.full(len(used), np.nan)
    state = np.full(1, seed, np.uint64)
    kept = draw_distinct(state, len(rows), min(len(rows), _MOST_ROWS))
    kept = kept[shuffled_order(state, len(kept))]  # So that no slab holds a run of sorted rows.
    alone = _on_used_columns(tree, learner)
    router, loss = learner.router(alone), task.leaf_loss(alone)
    n_slabs = -(-len(kept) // max(_LEAST_SLAB_ROWS, _SLAB_CELLS // len(used)))
    rises = np.zeros(len(used))
    for slab in np.array_split(kept, n_slabs):
        X, truth = _values(table, used, rows[slab]), y[slab]
        usual = loss(leaves := router.leaves(X)[0], truth)
        for place, shuffled in _shuffles(router, X, leaves, state):
            rises[place] += loss(shuffled, truth) - usual
    return rises / len(kept)


def _shuffles(
    router: Router, X: Rows, usual: NDArray[np.uint32], state: NDArray[np.uint64]
) -> Iterator[tuple[int, NDArray[np.uint32]]]:
    """The rows' leaves with each column shuffled in turn. One that moves no row may be skipped."""
    if isinstance(X, SparseRows):
        yield from shuffled_leaves(router.leaves, X, usual, state)
        return
    for place in range(X.shape[1]):
        intact = X[:, place].copy()
        X[:, place] = intact[shuffled_order(state, len(X))]
        yield place, router.leaves(X)[0]
        X[:, place] = intact


def _values(table: Table, features: NDArray[np.int32], rows: NDArray[np.uint32]) -> Any:
    if isinstance(table, SparseEncoded):
        return table.decoded(rows)[:, features]
    return np.column_stack([_decoded(table, feature, rows) for feature in features])


def _on_used_columns(tree: Tree, learner: Learner) -> TreeBlock:
    """The tree as it reads rows that hold only its own columns, however wide the table is."""
    columns = tree[learner.feature_field]
    places = np.where(columns < 0, columns, tree["used_feature"].searchsorted(columns))
    return TreeBlock.of([{**tree, learner.feature_field: places.astype(columns.dtype)}])


def _decoded(table: Encoded, feature: int, rows: NDArray[np.uint32]) -> NDArray[np.float64]:
    codes = table.column(feature)[rows]
    present = codes != table.codebook.missing_code(feature)
    values = np.full(len(rows), np.nan)
    values[present] = table.codebook.values(feature)[codes[present]]
    return values


@dataclass(frozen=True)
class Importances:
    impurity: NDArray[np.float64]
    """Each tree's falls in impurity as shares, averaged. It sums to 1, unless no tree splits."""
    permutation: NDArray[np.float64] | None
    permutation_error: NDArray[np.float64] | None
    """The standard error of that mean over the trees."""

    @classmethod
    def of(
        cls, blocks: Iterable[TreeBlock], n_features: int, summed: bool = False
    ) -> "Importances":
        """Trees that are `summed` count by how much they gained, and others count equally."""
        impurity, total, norm = np.zeros((3, n_features))
        shuffled_trees = 0
        for tree in (tree for block in blocks for tree in block):
            used, gains = tree["used_feature"], tree["used_gain"].astype(np.float64)
            if gains.sum() > 0:
                impurity[used] += gains if summed else gains / gains.sum()
            losses = tree.get(PERMUTATION_FIELD)
            if losses is not None and not np.isnan(losses).any():
                shuffled_trees += 1
                total[used] += losses
                norm[used] = np.hypot(norm[used], losses)  # Their squares may overflow.
        impurity /= impurity.sum() or 1
        if not shuffled_trees:
            return cls(impurity, None, None)
        with np.errstate(invalid="ignore", divide="ignore"):
            scatter = np.fmax(1 - np.square(total / norm) / shuffled_trees, 0)
            error = norm * np.sqrt(scatter / (shuffled_trees - 1) / shuffled_trees)
        return cls(impurity, total / shuffled_trees, error)
