from typing import TYPE_CHECKING, Any

import click
from click import option

from bagwood.cli import options
from bagwood.cli.options import OptionGroup, say
from bagwood.ensemble.intervals.levels import COVERAGE
from bagwood.errors import BagwoodError

if TYPE_CHECKING:
    from bagwood.predict.model import Model
    from bagwood.store.map_summary import MapSummary

READING = OptionGroup(
    "reading",
    option("--id", "carry", multiple=True, metavar="COLUMN", help="Copy a column to the output."),
    *options.FILE_OPTIONS,
)


def _flag(flag: str, output: str, help: str) -> options.Decorator:
    return option(flag, output, is_flag=True, default=None, help=help)


@click.command("predict")
@click.argument("run")
@click.argument("data", nargs=-1, required=True)
@option(
    "--out",
    required=True,
    metavar="FILE",
    help="A table (.csv, .tsv, .parquet), or a map (.tif, .zarr, .nc).",
)
@option("--target", metavar="NAME", help="Write only this one of the model's targets.")
@options.option_for("interval", COVERAGE)
@OptionGroup(
    "asked",
    _flag("--probabilities", "shares", "Write each class's probability to NAME.probabilities.tif."),
    _flag("--margin", "margin", "Write the lead of the likeliest class to NAME.margin.tif."),
    _flag("--spread", "spread", "Add the spread of the trees to a regression's GeoTIFF."),
)
@option("--report/--no-report", default=True, help="Whether a GeoTIFF goes into the run's report.")
@options.first_trees
@READING
@options.cluster("threads")
def command(
    run: str,
    data: tuple[str, ...],
    out: str,
    target: str | None,
    interval: float | None,
    asked: dict[str, bool],
    report: bool,
    trees: int | None,
    reading: dict[str, Any],
    cluster: dict[str, Any],
) -> None:
    """Answer each row or pixel of DATA with the trees of RUN.

    A scene may be given as one file for each band.
    """
    from bagwood.cli.session import open_session
    from bagwood.predict.files import prediction_into

    maps: list[tuple[Model, MapSummary]] = []
    of_maps: Any = {"asked": asked, "on_map": lambda *made: maps.append(made)}
    with (
        prediction_into(
            out, run, data, trees, say, interval, target, **of_maps, **reading
        ) as write,
        open_session(**cluster) as on,
    ):
        written = write(on.runner)
    say(f"Wrote {written} to {out}.")
    for model, summary in maps:
        from bagwood.report.map_areas import area_text

        click.echo(area_text(summary, model.manifest.schema))
        if report:
            _add_to_report(model, summary)


def _add_to_report(model: "Model", summary: "MapSummary") -> None:
    """A model that was saved or exported has no report, and is left as it is."""
    from bagwood.store.map_summary import write_map_summary
    from bagwood.store.page import trees_on_page
    from bagwood.store.stored import StoredRun

    if not isinstance(run := model.run, StoredRun):
        return
    try:
        if (shown := trees_on_page(run)) == model.n_trees:
            from bagwood.report.html.page import write_report

            write_map_summary(run, summary)
            say(f"The map is in the report: {write_report(model)}")
        elif shown is None and run.manifest.sides and run.has_votes:
            write_map_summary(run, summary)
    except BagwoodError:
        say(f"The map is not in the report, since {run.name} could not be updated.")
