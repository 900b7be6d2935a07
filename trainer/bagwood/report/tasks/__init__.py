"""What a report shows for each kind of target. To add one, add a `TaskView` to `_VIEWS`."""

from bagwood.report.tasks import classification, regression
from bagwood.report.tasks.base import TaskView
from bagwood.tasks.base import Task

_VIEWS = {"classification": classification.VIEW, "regression": regression.VIEW}


def view_of(task: Task) -> TaskView:
    return _VIEWS[task.family]
