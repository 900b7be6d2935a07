"""The parts of a report. To add one, write a module with a function `section`, and list it here.

That function takes the `ReportInputs`, and returns a `base.Section`, or None if it does not apply.
"""

from importlib import import_module

from bagwood.report.inputs import ReportInputs
from bagwood.report.sections.base import Section

_SECTIONS = [
    "scores",
    "probabilities",
    "residuals",
    "effects",
    "disputed",
    "trees",
    "run",
]


def sections_of(inputs: ReportInputs) -> list[Section]:
    found = (import_module(f"{__name__}.{name}").section(inputs) for name in _SECTIONS)
    return [section for section in found if section]
