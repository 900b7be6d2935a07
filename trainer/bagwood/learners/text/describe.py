"""Any learner's tree as text.

`names` and `levels` have an entry per column, and `labels` one per class (none in regression).
"""

from collections.abc import Sequence
from typing import Any

from bagwood.learners.base import Learner
from bagwood.learners.text.binary import condition, cp_table_text, tree_text
from bagwood.learners.text.rules import rule_conditions, rules_text
from bagwood.learners.text.words import ValueFormatter
from bagwood.trees import Tree

__all__ = ["condition", "cp_table_text", "describe", "rule_conditions", "rules_text", "tree_text"]

_DEEP_LEVELS = 4


def describe(
    learner: Learner,
    tree: Tree,
    names: Sequence[str],
    levels: Sequence[Sequence[str]],
    labels: Sequence[Any],
    *,
    format_value: ValueFormatter | None = None,
    max_depth: int | None = None,
    max_rules: int | None = None,
    gaps: Sequence[bool] | None = None,
) -> str:
    """OBSTree's rules, CART's nodes and cp table, or the top levels of a deep tree.

    `gaps` says which columns have missing values, which a deep tree does not record.
    """
    if learner.name == "obstree":
        return rules_text(tree, names, levels, labels, format_value, max_rules)
    if learner.name != "cart" and max_depth is None:
        max_depth = _DEEP_LEVELS
    listing = tree_text(tree, names, levels, labels, format_value, max_depth, gaps)
    return f"{listing}\n\n{cp_table_text(tree)}" if learner.name == "cart" else listing
