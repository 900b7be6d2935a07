"""An OBSTree's rules, in memory and as stored, and which rows meet them.

Each leaf has a rule, and a row belongs to the first that it meets. The last rule has no terms.
Beside the common fields:

| Field | One per | Meaning |
|---|---|---|
| `leaf_rows` | leaf | Its draws, whatever their weight |
| `term_count` | leaf | How many of the terms are its own |
| `term_column`, `term_kind`, `term_value`, `term_gaps` | term | As in `Feature` |
| `term_present` | term | 1 if the feature must be present, 0 if absent |
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bagwood.errors import DamagedRunError
from bagwood.kernels.simd.bitset import first_matches
from bagwood.learners.nodes import Node, from_nodes
from bagwood.trees import Tree, TreeBlock, common_fields, stored_gains

KINDS = ("above", "level", "missing")
OBSTREE_FIELDS = {
    "leaf_rows": "int64",
    "term_count": "int32",
    "term_column": "int32",
    "term_kind": "uint8",
    "term_value": "float64",
    "term_gaps": "uint8",
    "term_present": "uint8",
}
_CELLS_PER_BATCH = 2**21


class Feature(NamedTuple):
    """A yes-or-no fact about one column. A missing value is above nothing and is no level."""

    column: int
    value: float = 0.0
    """The threshold, or the level's index."""
    kind: str = "above"
    gaps: bool = False
    """Whether the column had missing values in training."""


@dataclass(frozen=True, eq=False)
class Rule:
    """One branch of an OBSTree. A row meets it if it has all of `present` and none of `absent`."""

    present: tuple[Feature, ...] = ()
    absent: tuple[Feature, ...] = ()
    label: int = 0
    """The index of its class."""
    rows: int = 0
    """The training rows that met it and no earlier rule."""
    class_weights: NDArray[np.float64] = field(default_factory=lambda: np.zeros(0))


def store(chain: Sequence[Rule]) -> Tree:
    """Returns the stored form of a chain of rules."""
    terms = [
        (feature, present)
        for rule in chain
        for present, features in ((True, rule.present), (False, rule.absent))
        for feature in features
    ]
    own = {
        "leaf_rows": [rule.rows for rule in chain],
        "term_count": [len(rule.present) + len(rule.absent) for rule in chain],
        "term_column": [feature.column for feature, _ in terms],
        "term_kind": [KINDS.index(feature.kind) for feature, _ in terms],
        "term_value": [feature.value for feature, _ in terms],
        "term_gaps": [feature.gaps for feature, _ in terms],
        "term_present": [present for _, present in terms],
    }
    arrays = {name: np.array(own[name], dtype) for name, dtype in OBSTREE_FIELDS.items()}
    return _common_arrays(chain) | arrays


def _common_arrays(chain: Sequence[Rule]) -> Tree:
    """A chain is a binary tree whose left children are leaves. Terms share their branch's gain."""
    rest = chain[-1].class_weights
    root, gains = Node(class_weights=rest), defaultdict[int, float](float)
    for rule in reversed(chain[:-1]):
        root = Node(0, left=Node(class_weights=rule.class_weights), right=root)
        gain = _purity(rule.class_weights) + _purity(rest) - _purity(rest + rule.class_weights)
        rest, features = rest + rule.class_weights, rule.present + rule.absent
        for feature in features:
            gains[feature.column] += max(gain, 0) / len(features)
    binary = from_nodes(root)
    return {name: binary[name] for name in common_fields("int32")} | {
        "used_feature": np.array(sorted(gains), np.int32),
        "used_gain": stored_gains(np.array([gains[column] for column in sorted(gains)])),
    }


def _purity(class_weights: NDArray[np.float64]) -> float:
    """The weight less the weighted Gini impurity."""
    return float((class_weights * class_weights).sum() / (class_weights.sum() or 1))


def rules(tree: Tree, n_classes: int) -> list[Rule]:
    """Returns a stored tree's rules in the order that they are tried. The last takes any row."""
    shares = np.zeros((len(tree["leaf_value"]), n_classes))
    shares[np.arange(len(shares)), tree["leaf_value"]] = 1
    shares[tree["mixed_leaf"], tree["mixed_class"]] = tree["mixed_share"]
    parts = (tree[f"term_{part}"].tolist() for part in ("column", "value", "kind", "gaps"))
    features = [Feature(c, v, KINDS[k], bool(g)) for c, v, k, g in zip(*parts, strict=True)]
    ends = np.cumsum(tree["term_count"])
    return [
        Rule(
            tuple(features[i] for i in range(start, end) if tree["term_present"][i]),
            tuple(features[i] for i in range(start, end) if not tree["term_present"][i]),
            int(tree["leaf_value"][leaf]),
            int(tree["leaf_rows"][leaf]),
            shares[leaf] * float(tree["leaf_weight"][leaf]),
        )
        for leaf, (start, end) in enumerate(zip(ends - tree["term_count"], ends, strict=True))
    ]


def matches(rule: Rule, X: NDArray[Any]) -> NDArray[np.bool_]:
    """Whether each raw row meets the rule, whatever the rules before it."""
    chain = [Rule(rule.present, rule.absent, 0, 0, np.ones(1)), Rule(class_weights=np.ones(1))]
    return ChainRouter(TreeBlock.of([store(chain)])).leaves(X)[0] == 0


class ChainRouter:
    """Finds the first rule that rows meet in a block of OBSTrees. It is a `Router`."""

    def __init__(self, block: TreeBlock) -> None:
        arrays = block.arrays
        self._tree_starts = block.starts["term_count"].astype(np.int64)
        _check_whole(block)
        keys = np.column_stack([arrays[f"term_{part}"] for part in ("column", "kind", "value")])
        features, feature_of_term = np.unique(keys, axis=0, return_inverse=True)
        self._columns, self._slots = np.unique(features[:, 0].astype(int), return_inverse=True)
        self._kinds, self._values = features[:, 1], features[:, 2:]
        self._terms = 2 * feature_of_term.astype(np.int64) + (arrays["term_present"] != 0)
        self._rule_starts = np.concatenate([[0], np.cumsum(arrays["term_count"], dtype=np.int64)])

    def leaves(self, X: Any) -> NDArray[np.uint32]:
        X = np.asarray(X)
        return self._route(len(X), lambda batch: X[batch].T[self._columns].astype(np.float64))

    def training_leaves(self, table: Any, rows: NDArray[np.uint32]) -> NDArray[np.uint32]:
        book = table.codebook

        def decoded(batch: slice) -> NDArray[np.float64]:
            values = np.empty((len(self._columns), len(rows[batch])))
            for out, column in zip(values, self._columns, strict=True):
                out[:] = book.decoded[book.starts[column] :][table.column(column)[rows[batch]]]
            return values

        return self._route(len(rows), decoded)

    def _route(
        self, n_rows: int, read: Callable[[slice], NDArray[np.float64]]
    ) -> NDArray[np.uint32]:
        """`read` gives some rows' values in the columns that are used, as (column, row)."""
        leaves = np.empty((len(self._tree_starts) - 1, n_rows), np.uint32)
        size = max(64, _CELLS_PER_BATCH // (len(self._slots) + 1))
        level, missing = (self._kinds == KINDS.index(kind) for kind in ("level", "missing"))
        for start in range(0, n_rows, size):
            values = read(slice(start, start + size))[self._slots]
            count = values.shape[1]
            present = np.zeros((len(values), -(-count // 64) * 64), bool)
            present[:, :count] = values > self._values
            present[level, :count] = values[level] == self._values[level]
            present[missing, :count] = np.isnan(values[missing])
            words = np.packbits(present, axis=1, bitorder="little").view("<u8").T.copy()
            leaves[:, start : start + size] = first_matches(
                words, self._terms, self._rule_starts, self._tree_starts, count
            )
        return leaves


def _check_whole(block: TreeBlock) -> None:
    """The routing kernel checks no bounds."""
    counts, starts = block.arrays["term_count"], block.starts["term_count"]
    sizes = {len(block.arrays[name]) for name in ("term_column", "term_kind", "term_value")}
    if not (
        np.array_equal(starts, block.starts["leaf_value"])
        and (starts[0], starts[-1]) == (0, len(counts))
        and (np.diff(starts) > 0).all()
        and (counts >= 0).all()
        and not counts[starts[1:] - 1].any()
        and sizes == {counts.sum()} == {len(block.arrays["term_present"])}
    ):
        raise DamagedRunError("The stored rules do not form whole trees; train the run again.")
