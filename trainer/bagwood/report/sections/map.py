"""The last GeoTIFF that the run mapped, and the area of each class in it."""

import numpy as np
from matplotlib import colormaps

from bagwood.data.schema import Schema
from bagwood.report.drawing import canvas
from bagwood.report.drawing.canvas import EDGE, RULE, Picture
from bagwood.report.drawing.text import padded, percent, quoted, shortened, shortened_apart, widest
from bagwood.report.inputs import ReportInputs
from bagwood.report.map_areas import area_rows
from bagwood.report.sections.base import Block, Folded, Section
from bagwood.report.table import ReportTable
from bagwood.store.map_summary import MapSummary, read_map_summary
from bagwood.store.stored import StoredRun

_SIDE = 4.6
_MOST_IN_LEGEND = 20


def section(inputs: ReportInputs) -> Section | None:
    run, schema = inputs.model.run, inputs.schema
    summary = read_map_summary(run) if isinstance(run, StoredRun) else None
    if summary is None or summary.n_trees != inputs.model.n_trees:
        return None
    header, *rows = area_rows(summary, schema)
    caption, findings = "Of the pixels that have data.", []
    if schema.classes and summary.pixels.any():
        caption += " These count the map's pixels, so they include its errors."
        amounts = summary.areas if len(summary.areas) else summary.pixels
        largest, share = quoted(schema.labels[amounts.argmax()]), amounts.max() / amounts.sum()
        findings = [f"In its map of {summary.scene}, {largest} covers most, at {percent(share)}."]
    table, picture = ReportTable(caption, header, rows), _picture(summary, schema)
    blocks: list[Block] = [[picture, table]]
    if len(rows) > _MOST_IN_LEGEND:
        blocks = [[picture], Folded("The area of each class", [[table]])]
    return Section("The map", blocks, findings)


def _picture(summary: MapSummary, schema: Schema) -> Picture:
    values, (rows, columns) = summary.picture, summary.shape
    known = np.isfinite(values)
    tall = rows * summary.pixel_aspect / columns
    width, height = _SIDE / max(1, tall), _SIDE * min(1, tall)
    shown = np.sort(np.argsort(-summary.pixels, kind="stable")[:_MOST_IN_LEGEND])
    if schema.classes:
        names = shortened_apart(schema.labels[shown], 1.5)
        colours, beside = (
            summary.colours[np.where(known, values, 0).astype(int)] / 255,
            widest(names),
        )
    else:
        low, high = np.percentile(values[known], [1, 99]) if known.any() else (0, 1)
        low, high = padded(low, high, 0)
        scale = colormaps["viridis"]
        colours, beside = (
            scale((values - low) / (high - low))[..., :3],
            canvas.scale_bar_width(low, high),
        )
    top = EDGE + max(height, 0.2 * len(shown), 1.5)
    note = f"{summary.name}: {columns:,} x {rows:,} pixels, blank where the scene has no data."
    title = f"Map of {shortened(summary.scene, 3)}"
    picture = Picture(2 * EDGE + width + 0.45 + beside, top, title, note)
    extent = EDGE, EDGE + width, top - height, top
    canvas.draw_image(picture.image_axes(), np.dstack([colours, known]), extent)
    picture.boxes([(EDGE, top - height, width, height)], "none", edgecolors=RULE, linewidths=1)
    if schema.classes:
        swatches = ({"marker": "s", "color": tuple(rgb / 255)} for rgb in summary.colours[shown])
        picture.draw_legend(EDGE + width + 0.1, top, list(zip(names, swatches, strict=True)))
    else:
        box = EDGE + width + 0.2, EDGE + 0.1, 0.15, top - EDGE - 0.2
        picture.scale_bar(box, scale, low, high, shortened(schema.target, top - 0.4))
    return picture
