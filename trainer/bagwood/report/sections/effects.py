"""Which columns drive the model's answers, and in which direction."""

from bagwood.report.inputs import ReportInputs
from bagwood.report.plots.importances import plot_importances
from bagwood.report.sections.base import Section


def section(inputs: ReportInputs) -> Section:
    picture = plot_importances(inputs, trees=inputs.importance_trees)
    return Section("What drives its answers", [[picture]])
