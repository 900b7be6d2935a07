"""Binary trees as one node of ONNX's operator `TreeEnsemble`, which sums their leaves' outputs.

That operator compares and sums in float64, and can test whether a value is in a set. But one of its
leaves adds to only one output. So a tree is written as many times as its fullest leaf has outputs
that are not zero. Copy `k` holds the `k`th such output of each leaf, and lacks the subtrees that
have no `k`th. A tree of pure leaves is therefore written once, however many classes there are.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import AttributeProto, NodeProto, helper, numpy_helper
from scipy.sparse import csr_array

from bagwood.errors import BagwoodError
from bagwood.export.graph import TREE_DOMAIN, Graph
from bagwood.learners.structure import Structure
from bagwood.trees import TreeBlock

_LEVEL_SHIFT, _LAST_LEVEL = 1000.0, 2.0**16
_AT_MOST, _MEMBER = 0, 6
_TENSORS = ("nodes_modes", "nodes_splits", "membership_values", "leaf_weights")
_MOST_BYTES = 2**31 - 2**26
"""Protocol Buffers hold 2 GiB, and the rest of the model needs some room."""
_MOST_DEPTH = 10_000
"""onnxruntime reads a tree by recursion, and overflows its stack on a much deeper one."""

Attributes = dict[str, NDArray[Any]]


def shifted_levels(graph: Graph, rows: str, is_category: NDArray[np.bool_]) -> str:
    """The rows as `tree_operator` reads them, with each level's code shifted up, or else NaN.

    That steers around two faults of onnxruntime. It merges neighbouring tests for codes up to 64,
    even if their leaves add to different outputs, and it rounds a fractional code to a level.
    """
    if not is_category.any():
        return rows
    nearest = graph.apply("Clip", graph.apply("Round", rows), np.array(0.0), np.array(_LAST_LEVEL))
    shifted = graph.apply("Add", rows, np.array(_LEVEL_SHIFT))
    codes = graph.apply("Where", graph.apply("Equal", rows, nearest), shifted, np.array(np.nan))
    return graph.apply("Where", is_category, codes, rows)


def tree_operator(
    blocks: Iterable[tuple[TreeBlock, csr_array]], n_outputs: int, rows: str, sums: str
) -> NodeProto:
    """The node that reads `rows`, which come from `shifted_levels`, and gives `sums`.

    Each block of trees comes with its leaves' outputs, as (leaf, output). `sums` is (row, output).
    """
    node = helper.make_node("TreeEnsemble", [rows], [sums], domain=TREE_DOMAIN, n_targets=n_outputs)
    parts = [{"leaf_targetids": np.zeros(1, int), "leaf_weights": np.zeros(1)}]  # It adds nothing.
    n_nodes, n_leaves, n_bytes = 0, 1, 0
    for trees, outputs in blocks:
        parts.append(part := _attributes(trees, outputs, n_nodes, n_leaves))
        n_nodes += len(part["nodes_modes"])
        n_leaves += len(part["leaf_weights"])
        n_bytes += sum(_encoded_size(name, values) for name, values in part.items())
        if n_bytes > _MOST_BYTES:
            raise BagwoodError(
                "These trees take more than the 2 GB that an ONNX file can hold. Export fewer of "
                "them, or grow smaller ones with min_samples_leaf."
            )
    whole = {
        name: np.concatenate([part.pop(name) for part in parts if name in part])
        for name in list(parts[-1])
    }
    _tell_branches_apart(whole)
    for name, values in whole.items():
        if name not in _TENSORS:  # `make_attribute` would check the type of every number.
            node.attribute.add(name=name, type=AttributeProto.INTS, ints=values.tolist())
        elif len(values):
            node.attribute.append(helper.make_attribute(name, numpy_helper.from_array(values)))
    return node


def _attributes(trees: TreeBlock, outputs: csr_array, n_nodes: int, n_leaves: int) -> Attributes:
    """Those of a block whose nodes and leaves come after so many others."""
    structure, roots = Structure.of(trees.arrays["feature"]), trees.starts["feature"][:-1]
    if (depth := structure.depths.max()) > _MOST_DEPTH:
        raise BagwoodError(
            f"A tree of depth {depth:,} cannot be exported, since it could crash onnxruntime. "
            f"Train with a max_depth of at most {_MOST_DEPTH:,}."
        )
    is_leaf = ~structure.is_split
    filled = structure.over_leaves(np.maximum, np.diff(outputs.indptr))
    copies = np.where(is_leaf, 0, filled)
    copies[roots] = np.maximum(filled[roots], 1)  # ONNX has no tree without a test.
    node, copy = np.repeat(np.arange(len(copies)), copies), _counting(copies)
    first = n_nodes + np.cumsum(copies) - copies
    attributes = {"tree_roots": np.repeat(first[roots], copies[roots]) + _counting(copies[roots])}

    # Both branches of a lone leaf's test lead to that leaf.
    left, right = np.tile(np.arange(len(copies)), (2, 1))
    left[structure.splits], right[structure.splits] = structure.children
    tests, true_is_left = _tests(trees, structure, node)
    first[is_leaf] = n_leaves + outputs.indptr[:-1]
    for branch, is_left in (("true", true_is_left), ("false", ~true_is_left)):
        child = np.where(is_left, left[node], right[node])
        is_there = copy < filled[child]
        attributes[f"nodes_{branch}nodeids"] = np.where(is_there, first[child] + copy, 0)
        attributes[f"nodes_{branch}leafs"] = (is_leaf[child] | ~is_there).view(np.uint8)
    return attributes | tests | {"leaf_targetids": outputs.indices, "leaf_weights": outputs.data}


def _tests(
    trees: TreeBlock, structure: Structure, nodes: NDArray[np.intp]
) -> tuple[Attributes, NDArray[np.bool_]]:
    """The tests of some nodes, and whether a row that passes one goes left."""

    def of_nodes(at_splits: NDArray[Any], at_leaves: float) -> NDArray[Any]:
        values = np.full(len(structure.ends), at_leaves, at_splits.dtype)
        values[structure.is_split] = at_splits
        return values[nodes]

    arrays = trees.arrays
    thresholds = of_nodes(arrays["threshold"], np.inf)
    missing_left = of_nodes(arrays["missing_left"], 1) != 0
    by_level = np.isnan(thresholds)
    # Each set of levels ends in a NaN.
    sizes, sets = arrays["level_count"] + 1, np.cumsum(np.isnan(arrays["threshold"])) - 1
    levels = np.insert(arrays["levels"] + _LEVEL_SHIFT, arrays["level_count"].cumsum(), np.nan)
    sets = of_nodes(sets, -1)[by_level]
    places = np.repeat((sizes.cumsum() - sizes)[sets], sizes[sets]) + _counting(sizes[sets])
    tests = {
        "nodes_featureids": arrays["feature"][nodes].clip(0),
        "nodes_modes": np.where(by_level, _MEMBER, _AT_MOST).astype(np.uint8),
        "nodes_splits": np.where(by_level, 0, thresholds),
        "nodes_missing_value_tracks_true": (missing_left & ~by_level).view(np.uint8),
        "membership_values": levels[places],
    }
    return tests, ~(by_level & missing_left)  # A listed level goes the opposite way to a gap.


def _tell_branches_apart(whole: Attributes) -> None:
    """onnxruntime misreads a root whose branches have one number, so one gets a copy of its leaf.

    Nodes and leaves are numbered separately, so that can also happen by chance.
    """
    true, false, roots = (
        whole["nodes_truenodeids"],
        whole["nodes_falsenodeids"],
        whole["tree_roots"],
    )
    roots = roots[true[roots] == false[roots]]
    leaves = true[roots]
    for copy, root in enumerate(roots, len(whole["leaf_weights"])):
        (true if whole["nodes_trueleafs"][root] else false)[root] = copy
    for name in ("leaf_targetids", "leaf_weights"):
        whole[name] = np.append(whole[name], whole[name][leaves])


def _counting(counts: NDArray[Any]) -> NDArray[np.intp]:
    """0, 1, 2 and so on below each of `counts`, one after another."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)


def _encoded_size(name: str, values: NDArray[Any]) -> int:
    """At most. An integer takes a byte as a tag, and one for every 7 bits."""
    if name in _TENSORS:
        return values.nbytes
    return len(values) * (2 + int(values.max(initial=0)).bit_length() // 7)
