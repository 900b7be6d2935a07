"""Any learner's tree as text."""

from typing import Any

from bagwood.learners.base import Learner
from bagwood.learners.text.binary import cp_table_text, nodes_text
from bagwood.learners.text.rules import rules_text
from bagwood.learners.text.words import Vocabulary
from bagwood.tasks import task_for
from bagwood.tasks.base import Task
from bagwood.trees import Tree

_DEEP_LEVELS = 4


def describe_tree(
    tree: Tree, learner: Learner, task: Task, words: Vocabulary, depth: int | None = None
) -> str:
    """List an OBSTree's rules, a CART tree's nodes and cp table, or a deep tree's top levels."""
    if learner.name == "obstree":
        return rules_text(tree, words, depth)
    if learner.name == "cart":
        return f"{nodes_text(tree, task, words, depth)}\n\n{cp_table_text(tree)}"
    return nodes_text(tree, task, words, _DEEP_LEVELS if depth is None else depth)


def describe(learner: Learner, tree: Tree, *words: Any, format_value: Any) -> str:
    task = task_for("classification", len(words[2]))
    return describe_tree(tree, learner, task, Vocabulary(*words[:3], format_value))  # type: ignore
