"""A binary tree as an indented listing, and CART's cp table."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from bagwood.learners.cart.nodes import CartNode, best_row, cart_nodes, cp_table
from bagwood.learners.nodes import Node, to_nodes
from bagwood.learners.text.words import ValueFormatter, Words, aligned, amount, printable
from bagwood.trees import Tree

_ALL_CLASSES_UP_TO, _LIKELIEST = 5, 3


def condition(
    node: Node,
    left: bool,
    names: Sequence[str],
    levels: Sequence[Sequence[str]],
    format_value: ValueFormatter | None = None,
    gaps: bool = False,
) -> str:
    """What sends a row from a split to its left or right child.

    With `gaps`, or where a CART node met missing values, it says which way they go.
    """
    words, takes_missing = Words(names, levels, format_value), left == node.missing_left
    if node.levels is not None:
        others = set(range(len(levels[node.feature]))) - node.levels
        if not others or not node.levels:
            return words.gap(node.feature, missing=takes_missing)
        if takes_missing and len(others) <= max(len(node.levels), 4):
            text = words.membership(node.feature, others, inside=True)
        else:
            text = words.membership(node.feature, node.levels, inside=not takes_missing)
    elif math.isinf(node.threshold):
        return words.gap(node.feature, missing=takes_missing)
    else:
        text = words.comparison(node.feature, node.threshold, above=not left)
    gaps = gaps or (isinstance(node, CartNode) and node.gaps)
    return f"{text} or missing" if gaps and takes_missing else text


def tree_text(
    tree: Tree,
    names: Sequence[str],
    levels: Sequence[Sequence[str]],
    labels: Sequence[Any],
    format_value: ValueFormatter | None = None,
    max_depth: int | None = None,
    gaps: Sequence[bool] | None = None,
) -> str:
    """One line per node, where node `i` has children `2i` and `2i + 1`. No labels: regression."""
    root = cart_nodes(tree, len(labels)) if "node_rows" in tree else to_nodes(tree, len(labels))
    size = "rows" if isinstance(root, CartNode) else "weight"
    answer = ["wrong", "class", _probability_heading(labels)] if len(labels) else ["mean"]
    rows, hidden = [["node", size, *answer]], False
    pending: list[tuple[Node, int, str]] = [(root, 1, "all rows")]
    while pending:
        node, number, text = pending.pop()
        depth, mark = number.bit_length() - 1, " *" if node.is_leaf else ""
        if not node.is_leaf and depth == max_depth:
            mark, hidden = " ...", True
        elif node.left and node.right:
            has_gaps = gaps is not None and bool(gaps[node.feature])
            for child, left in ((node.right, False), (node.left, True)):
                test = condition(node, left, names, levels, format_value, has_gaps)
                pending.append((child, 2 * number + (not left), test))
        count = f"{node.rows:,}" if isinstance(node, CartNode) else amount(node.weight)
        rows.append([f"{'  ' * depth}{number}) {text}{mark}", count, *_answer(node, labels)])
    n_leaves = len(tree["leaf_value"])
    key = f"* leaf ({n_leaves:,} in all)" + ("; ... splits further" if hidden else "")
    return "\n".join([*aligned(rows, left=(0, 3, 4)), key])


def _probability_heading(labels: Sequence[Any]) -> str:
    if len(labels) > _ALL_CLASSES_UP_TO:
        return "highest probabilities"
    return f"probability of {', '.join(map(printable, labels))}"


def _answer(node: Node, labels: Sequence[Any]) -> list[str]:
    if node.class_weights is None:
        whole_digits = len(f"{abs(node.mean):.0f}")
        return [f"{node.mean:.{max(6, whole_digits + 2)}g}"]
    shares = node.class_weights / (node.weight or 1)
    # Stored shares are float32, whose rounding must not break a tie.
    exact = isinstance(node, CartNode) or node.is_leaf
    order = np.argsort(-(shares if exact else shares.round(6)), kind="stable")
    if len(labels) > _ALL_CLASSES_UP_TO:
        likeliest = (i for i in order[:_LIKELIEST] if shares[i])
        chances = ", ".join(f"{printable(labels[i])}: {shares[i]:.2f}" for i in likeliest)
    else:
        chances = " ".join(f"{share:.3f}" for share in shares)
    return [amount(node.class_weights[order[1:]].sum()), printable(labels[order[0]]), chances]


def cp_table_text(tree: Tree) -> str:
    table = cp_table(tree)
    validated = not math.isnan(table[0].xerror)
    best = best_row(table) if validated else None
    rows = [["cp", "splits", "rel error", *(["xerror", "xstd"] if validated else []), ""]]
    for row in table:
        errors = row[2:] if validated else row[2:3]
        notes = {"this tree": row.splits == len(tree["threshold"]), "least xerror": row is best}
        note = ", ".join(note for note, applies in notes.items() if applies)
        rows.append([f"{row.cp:.6g}", str(row.splits), *(f"{e:.4f}" for e in errors), note])
    lines = aligned(rows, left=(0, len(rows[0]) - 1))
    return "\n".join(["Subtrees, with errors relative to the root's:", *lines])
