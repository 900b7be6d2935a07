"""Kinds of target. A task says what a leaf holds, how trees combine, and how they are scored.

Each is a module of its name, with a subclass of `base.Task` of the same name. The module
`several` joins the tasks of several targets into one, and `summed` is for the automatic forest.
"""

from importlib import import_module
from pkgutil import iter_modules
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bagwood.tasks.base import Task

_OTHER_MODULES = ("base", "several", "summed")
TASKS = [module.name for module in iter_modules(__path__) if module.name not in _OTHER_MODULES]


def task_for(name: str, n_classes: int = 0, soft: bool = False) -> "Task":
    """Imports it only now, since a task loads the kernels."""
    return getattr(import_module(f"{__name__}.{name}"), name.capitalize())(n_classes, soft)


def task_of(schema: Any, soft: bool = False) -> "Task":
    """The task of a `Schema`, which may have several targets."""
    from bagwood.tasks.several import combined

    parts = [task_for(each.task, each.n_classes, soft) for each in schema.per_target]
    return combined(parts) if schema.targets else parts[0]
