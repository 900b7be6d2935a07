"""Everything in a report that depends on the kind of target."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from numpy.typing import NDArray

from bagwood.data.schema import Schema
from bagwood.ensemble.scores import Scores
from bagwood.report.drawing.canvas import Picture
from bagwood.report.drawing.surface_grid import SurfaceGrid
from bagwood.report.drawing.tree_layout import DrawnNode
from bagwood.report.inputs import ReportInputs
from bagwood.report.table import Measure, ReportTable
from bagwood.store.picture_data import PlanePoints
from bagwood.trees import Tree

NodeAnswer = tuple[list[str], Any]
"""The two lines that a drawn node says of its prediction, and the colour of its box."""


class RowLabels(NamedTuple):
    """The words on a picture of some rows."""

    title: str
    note: str
    names: list[str]


@dataclass(frozen=True)
class TaskView:
    """The words, tables and drawings that a report uses for one task."""

    target_words: str
    """What is predicted. `{classes}` stands for the number of classes, in words."""
    truth_words: str
    """What one row's target is called."""
    node_words: str
    """What the lines of a `NodeAnswer` say."""
    error_label: str
    """The label of the error curve's axis. `{target}` stands for the target's name."""
    error_unit: str
    error_from_loss: Callable[[Any], Any]
    """Converts a mean loss over rows to an error in that unit."""
    permutation_loss: Callable[[int], str]
    """Given the version of the algorithm, names the loss that permutation importance measures."""
    permutation_scale: int
    """The factor by which that loss is multiplied when it is shown."""
    shows_images: bool
    """Whether `draw_disputed` shows images, which a run must then keep."""
    measures: Callable[[ReportInputs], dict[str, list[Measure]]]
    """The scores on each side, with the most telling side first."""
    findings: Callable[[ReportInputs], list[str]]
    """What the scores on the first scored side come to, in a sentence or two."""
    detail_table: Callable[[ReportInputs], ReportTable | None]
    """A table that is shown below the pictures of the scores."""
    score_pictures: Callable[[ReportInputs], list[Picture]]
    node_answers: Callable[[Tree, list[DrawnNode], Schema], list[NodeAnswer]]
    dispute_order: Callable[[Any, NDArray[Any]], NDArray[Any]]
    """Given a tally and some of its rows, sorts them so that the most disputed comes first."""
    draw_disputed: Callable[[ReportInputs, Scores, NDArray[Any], Any, RowLabels], Picture]
    """Takes the scores, the places of the rows among them, their images or None, and the words."""
    draw_surface: Callable[[SurfaceGrid, PlanePoints, str, str], tuple[Picture, Axes]]
    """Takes the grid, the points to put on it, a title and a note."""
    round_targets: Callable[[NDArray[Any]], NDArray[Any]]
    """Rounds the targets of the points that a run keeps, so that none identifies its row."""
