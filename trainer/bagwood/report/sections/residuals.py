"""Where a regression's errors lie."""

from bagwood.report.inputs import ReportInputs
from bagwood.report.plots.residuals import plot_residual_counts, plot_residuals
from bagwood.report.sections.base import Section


def section(inputs: ReportInputs) -> Section | None:
    if inputs.task.family != "regression" or not inputs.scored_sides:
        return None
    intro = "A residual is the true value less the prediction."
    pictures = [plot_residuals(inputs), plot_residual_counts(inputs)]
    return Section("How far off it is", [intro, pictures])
