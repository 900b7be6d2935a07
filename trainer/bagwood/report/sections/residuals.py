"""Where a regression's errors lie, and whether its intervals hold them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.errors import BagwoodError
from bagwood.report.drawing.text import number, percent
from bagwood.report.inputs import SIDES, ReportInputs
from bagwood.report.sections.base import Block, Section
from bagwood.report.table import ReportTable
from bagwood.report.tasks.residuals import (
    has_enough_rows,
    plot_cover,
    plot_residual_counts,
    plot_residuals,
)

_TITLE = "How far off it is"
_LEVELS, _USUAL = (0.5, 0.8, 0.9, 0.95), 0.9
Cover = tuple[NDArray[np.bool_], NDArray[Any]]
"""Whether each scored row's interval holds its true value, and how wide that interval is."""


def section(inputs: ReportInputs) -> Section | None:
    if inputs.task.family != "regression" or not has_enough_rows(inputs):
        return None
    intro = "A residual is the true value less the prediction."
    pictures = [plot_residuals(inputs), plot_residual_counts(inputs)]
    if not _has_intervals(inputs):
        return Section(_TITLE, [intro, pictures])
    covers = {side: _covers(inputs, side) for side in inputs.scored_sides}
    side, first = next(iter(covers.items()))
    held, widths = first[_USUAL]
    pictures.append(plot_cover(inputs, side, held, _USUAL))
    blocks: list[Block] = [intro, pictures, [_table(covers)]]
    finding = (
        f"Its {_USUAL:.0%} prediction intervals hold the true value on {percent(held.mean())} of "
        f"the {SIDES[side]} rows, and their median width is {_median(widths)}."
    )
    return Section(_TITLE, blocks, [finding])


def _has_intervals(inputs: ReportInputs) -> bool:
    try:
        return not inputs.is_one_of_several and bool(inputs.model.calibration)
    except BagwoodError:
        return False


def _covers(inputs: ReportInputs, side: str) -> dict[float, Cover]:
    scores, covers = inputs.scores[side], {}
    tally, scored = scores.tally, scores.scored
    rows = tally.prediction[scored], tally.spread[scored], tally.voters[scored]
    ends = [0.5 + sign * level / 2 for level in _LEVELS for sign in (-1, 1)]
    quantiles, truth = inputs.model.calibration.quantiles(ends, *rows).T, scores.truth[scored]
    for level, low, high in zip(_LEVELS, quantiles[::2], quantiles[1::2], strict=True):
        covers[level] = (low <= truth) & (truth <= high), high - low
    return covers


def _median(widths: NDArray[Any]) -> str:
    return number(middle := float(np.median(widths)), middle / 100)


def _table(covers: dict[str, dict[float, Cover]]) -> ReportTable:
    first = next(iter(covers.values()))
    rows = [
        [
            f"{level:.0%}",
            *(percent(side[level][0].mean(), 1) for side in covers.values()),
            _median(first[level][1]),
        ]
        for level in _LEVELS
    ]
    caption = "The cover is the share of the rows whose prediction interval holds their true value."
    if "oob" in covers:
        caption += " The intervals were fitted to out-of-bag rows, so only others can test them."
    header = ["Interval", *(f"{SIDES[side].capitalize()} cover" for side in covers), "Median width"]
    return ReportTable(caption, header, rows, range(9))
