"""The rows on which the trees disagree most."""

from bagwood.report.inputs import ReportInputs
from bagwood.report.plots.disputed import plot_disputed_without_truth
from bagwood.report.sections.base import Section


def section(inputs: ReportInputs) -> Section | None:
    if not (side := inputs.disputed_side):
        return None
    lead = "The model is least sure of" if inputs.task.adds_scores else "The trees disagree most on"
    intro = (
        f"{lead} these rows, which may be unusual or wrongly recorded. Look them up in your data, "
        "since this page shows no row's values."
    )
    return Section("Rows to check", [intro, [plot_disputed_without_truth(inputs, side)]])
