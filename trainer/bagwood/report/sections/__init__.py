"""The parts of a report. To add one, write a module with a function `section`, and list it here.

That function takes the `ReportInputs`, and returns a `base.Section`, or None if it does not apply.
"""

from importlib import import_module

from bagwood.report.drawing.text import quoted
from bagwood.report.inputs import ReportInputs
from bagwood.report.sections.base import Section

_SECTIONS = [
    "scores",
    "map",
    "probabilities",
    "residuals",
    "effects",
    "disputed",
    "choices",
    "columns",
    "trees",
    "run",
]
_OF_EACH_TARGET = ["scores", "probabilities", "residuals", "effects", "disputed"]
"""With several targets, these are repeated. The others are given a view of the first."""


def sections_of(inputs: ReportInputs) -> list[Section]:
    if not inputs.schema.targets:
        return _sections(_SECTIONS, inputs)
    found = _sections(["targets"], inputs)
    for view in inputs.targets_in_full:
        found += [_naming(view, section) for section in _sections(_OF_EACH_TARGET, view)]
    others = [name for name in _SECTIONS if name not in _OF_EACH_TARGET]
    return found + _sections(others, inputs.targets_in_full[0])


def _sections(names: list[str], inputs: ReportInputs) -> list[Section]:
    found = (import_module(f"{__name__}.{name}").section(inputs) for name in names)
    return [section for section in found if section]


def _naming(view: ReportInputs, section: Section) -> Section:
    """Say which target a section is of. The table of all the targets leads the page instead."""
    title = f"{quoted(view.schema.target, 2.5)}: {section.title[0].lower()}{section.title[1:]}"
    blocks = [" ".join(section.findings)] * bool(section.findings) + section.blocks
    return Section(title, blocks if section.blocks else [], cautions=section.cautions)
