from typing import Any

import click

from bagwood.cli import options
from bagwood.cli.options import say
from bagwood.cli.predict import READING


@click.command("explain")
@click.argument("run")
@click.argument("data")
@click.option("--out", required=True, metavar="FILE", help="A table (.csv, .tsv, .parquet).")
@click.option("--target", metavar="NAME", help="Explain only this one of the model's targets.")
@options.first_trees
@READING
@options.cluster("threads")
def command(
    run: str,
    data: str,
    out: str,
    target: str | None,
    trees: int | None,
    reading: dict[str, Any],
    cluster: dict[str, Any],
) -> None:
    """Say what each column adds to the answer for each row of DATA."""
    from bagwood.cli.session import open_session
    from bagwood.explain.files import explanation_into

    with (
        explanation_into(out, run, data, trees, say, target, **reading) as write,
        open_session(**cluster) as on,
    ):
        written = write(on.runner)
    say(f"Wrote {written} to {out}.")
