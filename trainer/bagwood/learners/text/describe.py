"""Any learner's tree as text."""

from bagwood.learners.base import Learner
from bagwood.learners.text.binary import cp_table_text, nodes_text
from bagwood.learners.text.rules import rules_text
from bagwood.learners.text.words import Vocabulary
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
