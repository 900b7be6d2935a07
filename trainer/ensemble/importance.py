"""How much each feature matters: by impurity, and by shuffling it among out-of-bag rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trainer.kernels.encoded import Encoded
from trainer.kernels.sample import draw_distinct, shuffled_order
from trainer.learners.block import Tree, TreeBlock
from trainer.learners.contract import Router

PERMUTATION_FIELD = "used_loss"
_MOST_ROWS = 5000
_MOST_CELLS = 2**22


def permutation_losses(
    tree: Tree,
    router: Router,
    table: Encoded,
    rows: NDArray[np.uint32],
    y: NDArray[Any],
    seed: np.uint64,
) -> NDArray[np.float64]:
    """Per used feature, the rise in error rate or mean squared error on `rows` (targets `y`)."""
    used = tree["used_feature"]
    if not len(rows):
        return np.full(len(used), np.nan)
    state = np.full(1, seed, np.uint64)
    most = min(len(rows), _MOST_ROWS, max(50, _MOST_CELLS // table.n_features))
    kept = draw_distinct(state, len(rows), most)
    rows, y = rows[kept], y[kept]
    X = np.zeros((len(rows), table.n_features))
    for feature in used:
        X[:, feature] = _decoded(table, feature, rows)

    def loss() -> float:
        answers = tree["leaf_value"][router.leaves(X)[0]]
        errors = np.square(answers - y) if y.dtype.kind == "f" else answers != y
        return np.cumsum(errors)[-1] / len(y)  # In order, since `sum` pairs terms by CPU.

    losses = np.full(len(used), -loss())
    for place, feature in enumerate(used):
        intact = X[:, feature].copy()
        X[:, feature] = intact[shuffled_order(state, len(rows))]
        losses[place] += loss()
        X[:, feature] = intact
    return losses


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
    def of(cls, blocks: Iterable[TreeBlock], n_features: int) -> "Importances":
        impurity, total, squares = np.zeros((3, n_features))
        shuffled_trees = 0
        for tree in (tree for block in blocks for tree in block):
            used, gains = tree["used_feature"], tree["used_gain"].astype(np.float64)
            if gains.sum() > 0:
                impurity[used] += gains / gains.sum()
            losses = tree.get(PERMUTATION_FIELD)
            if losses is not None and not np.isnan(losses).any():
                shuffled_trees += 1
                total[used] += losses
                squares[used] += losses * losses
        impurity /= impurity.sum() or 1
        if not shuffled_trees:
            return cls(impurity, None, None)
        mean = total / shuffled_trees
        with np.errstate(invalid="ignore", divide="ignore"):
            variance = np.maximum(squares - total * mean, 0) / (shuffled_trees - 1)
        return cls(impurity, mean, np.sqrt(variance / shuffled_trees))
