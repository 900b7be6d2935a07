"""The rows on which the trees disagree most."""

from bagwood.report.inputs import ReportInputs
from bagwood.report.plots.disputed import plot_disputed
from bagwood.report.sections.base import Section


def section(inputs: ReportInputs) -> Section | None:
    if not inputs.disputed_side:
        return None
    intro = "The trees disagree most on these rows, which may be unusual or wrongly recorded."
    return Section("Rows to check", [intro, [plot_disputed(inputs)]])
