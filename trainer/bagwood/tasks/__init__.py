"""Kinds of target. A task says what a leaf holds, how trees combine, and how they are scored.

Each is a module of its name, with a subclass of `base.Task` of the same name.
"""

from importlib import import_module
from pkgutil import iter_modules
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bagwood.tasks.base import Task

TASKS = [module.name for module in iter_modules(__path__) if module.name != "base"]


def task_for(name: str, n_classes: int = 0, soft: bool = False) -> "Task":
    """Imports it only now, since a task loads the kernels."""
    return getattr(import_module(f"{__name__}.{name}"), name.capitalize())(n_classes, soft)
