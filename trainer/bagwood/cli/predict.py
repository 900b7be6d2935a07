from typing import Any

import click
from click import option

from bagwood.cli import options
from bagwood.cli.options import OptionGroup, say
from bagwood.ensemble.intervals.levels import COVERAGE

READING = OptionGroup(
    "reading",
    option("--id", "carry", multiple=True, metavar="COLUMN", help="Copy a column to the output."),
    *options.FILE_OPTIONS,
)


@click.command("predict")
@click.argument("run")
@click.argument("data")
@option(
    "--out",
    required=True,
    metavar="FILE",
    help="A table (.csv, .tsv, .parquet), or the map of a cube (.zarr, .nc).",
)
@option("--target", metavar="NAME", help="Write only this one of the model's targets.")
@options.option_for("interval", COVERAGE)
@options.first_trees
@READING
@options.cluster("threads")
def command(
    run: str,
    data: str,
    out: str,
    target: str | None,
    interval: float | None,
    trees: int | None,
    reading: dict[str, Any],
    cluster: dict[str, Any],
) -> None:
    """Answer each row or pixel of DATA with the trees of RUN."""
    from bagwood.cli.session import open_session
    from bagwood.predict.files import prediction_into

    with (
        prediction_into(out, run, data, trees, say, interval, target, **reading) as write,
        open_session(**cluster) as on,
    ):
        written = write(on.runner)
    say(f"Wrote {written} to {out}.")
