"""A binary tree as an indented listing, and CART's cp table."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from bagwood.learners.cart.nodes import CartNode, best_row, cart_nodes, cp_table
from bagwood.learners.nodes import Node, to_nodes
from bagwood.learners.text.words import Vocabulary, aligned, amount, printable
from bagwood.tasks.base import Task
from bagwood.trees import Tree

_ALL_CLASSES_UP_TO, _LIKELIEST = 5, 3


def condition(node: Node, left: bool, words: Vocabulary) -> str:
    """Say what sends a row from a split to its left or right child.

    If the column is known to have missing values, it says which way they go.
    """
    takes_missing = left == node.missing_left
    if node.levels is not None:
        others = set(range(len(words.levels[node.feature]))) - node.levels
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
    has_gaps = node.gaps or node.feature in words.incomplete
    return f"{text} or missing" if has_gaps and takes_missing else text


def nodes_text(tree: Tree, task: Task, words: Vocabulary, max_depth: int | None = None) -> str:
    """List the nodes, one on each line. Node `i` has the children `2i` and `2i + 1`."""
    root = (cart_nodes if "node_rows" in tree else to_nodes)(tree, task.n_classes)
    size, answer = "rows" if isinstance(root, CartNode) else "weight", _ANSWERS[task.family]
    rows, hidden = [["node", size, *answer(root, words.classes)]], False
    pending: list[tuple[Node, int, str]] = [(root, 1, "all rows")]
    while pending:
        node, number, text = pending.pop()
        depth, mark = number.bit_length() - 1, " *" if node.is_leaf else ""
        if not node.is_leaf and depth == max_depth:
            mark, hidden = " ...", True
        elif node.left and node.right:
            pending.append((node.right, 2 * number + 1, condition(node, False, words)))
            pending.append((node.left, 2 * number, condition(node, True, words)))
        count = f"{node.rows:,}" if isinstance(node, CartNode) else amount(node.weight)
        cells = answer(node, words.classes).values()
        rows.append([f"{'  ' * depth}{number}) {text}{mark}", count, *cells])
    key = f"* leaf ({len(tree['leaf_value']):,} in all)" + "; ... splits further" * hidden
    return "\n".join([*aligned(rows, left=(0, 3, 4)), key])


def _mean_answer(node: Node, labels: Sequence[Any]) -> dict[str, str]:
    whole_digits = len(f"{abs(node.mean):.0f}")
    return {"mean": f"{node.mean:.{max(6, whole_digits + 2)}g}"}


def _class_answer(node: Node, labels: Sequence[Any]) -> dict[str, str]:
    assert node.class_weights is not None
    shares = node.class_weights / (node.weight or 1)
    # Stored shares are float32, whose rounding must not break a tie.
    exact = isinstance(node, CartNode) or node.is_leaf
    order = np.argsort(-(shares if exact else shares.round(6)), kind="stable")
    if len(labels) > _ALL_CLASSES_UP_TO:
        heading = "highest probabilities"
        likeliest = (i for i in order[:_LIKELIEST] if shares[i])
        chances = ", ".join(f"{printable(labels[i])}: {shares[i]:.2f}" for i in likeliest)
    else:
        heading = f"probability of {', '.join(map(printable, labels))}"
        chances = " ".join(f"{share:.3f}" for share in shares)
    wrong = amount(node.class_weights[order[1:]].sum())
    return {"wrong": wrong, "class": printable(labels[order[0]]), heading: chances}


_ANSWERS = {"classification": _class_answer, "regression": _mean_answer}
"""For each task, a function that gives the columns of a node's answer, by their headings."""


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
