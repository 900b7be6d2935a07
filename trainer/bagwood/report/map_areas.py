"""The area of each class in a map, as text for the terminal and for the page."""

from bagwood.data.schema import Schema
from bagwood.learners.text.words import aligned, printable
from bagwood.store.map_summary import MapSummary

_UNITS = ("km²", 1e6), ("ha", 1e4), ("m²", 1.0)
_MOST_LINES = 50


def area_rows(summary: MapSummary, schema: Schema) -> list[list[str]]:
    """A header and a row for each class, or for a regression one row."""
    amounts = summary.areas if len(summary.areas) else summary.pixels
    unit, size = next((each for each in _UNITS if amounts.sum() >= 10 * each[1]), _UNITS[-1])
    columns = {"Pixels": [f"{count:,}" for count in summary.pixels]}
    if len(summary.areas):
        columns[f"Area ({unit})"] = [f"{area / size:,.2f}" for area in summary.areas]
    if schema.classes:
        names = {"Class": [*map(str, schema.labels)], "Value": [*map(str, summary.codes)]}
        shares = [f"{amount / (amounts.sum() or 1):.1%}" for amount in amounts]
        columns = {**names, **columns, "Share": shares}
    else:
        columns = {"Target": [schema.target], **columns, "Mean": [f"{summary.mean:.5g}"]}
    return [list(columns), *map(list, zip(*columns.values(), strict=True))]


def area_text(summary: MapSummary, schema: Schema) -> str:
    rows = area_rows(summary, schema)
    lines = aligned([[*map(printable, row)] for row in rows[: _MOST_LINES + 1]], left=[0])
    more = len(rows) - 1 - _MOST_LINES
    return "\n".join(lines + [f"and {more:,} more classes"] * (more > 0))
