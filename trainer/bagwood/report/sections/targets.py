"""The main scores of each of several targets."""

from bagwood.report.inputs import MOST_TARGETS_IN_FULL, SIDES, ReportInputs
from bagwood.report.sections.base import Section
from bagwood.report.table import Noted, ReportTable
from bagwood.report.tasks import view_of

_MOST_LISTED = 200


def section(inputs: ReportInputs) -> Section | None:
    """`inputs` are those of the whole model."""
    names, found = inputs.schema.target_names, []
    for view in map(inputs.of_target, range(min(len(names), _MOST_LISTED))):
        measures = next(iter(view_of(view.task).measures(view).values()), [])
        found.append({measure.name: measure for measure in measures})
    header = [*dict.fromkeys(m.name for each in found for m in each.values() if m.leads)]
    if not (header and inputs.curve_sides):
        return None
    rows: list[list[str | Noted]] = [
        [name, *(Noted(each[h].value, each[h].interval) if h in each else "" for h in header)]
        for name, each in zip(names, found, strict=False)
    ]
    caption = f"On {SIDES[inputs.curve_sides[0]]} rows, with 95% intervals."
    if len(rows) < len(names):
        caption += f" The first {len(rows)} of {len(names):,} targets."
    if len(names) > MOST_TARGETS_IN_FULL:
        caption += f" The first {MOST_TARGETS_IN_FULL} are described in full below."
    return Section("The targets", [[ReportTable(caption, ["Target", *header], rows)]])
