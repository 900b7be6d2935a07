import click

from bagwood.cli import options


@click.command("report")
@click.argument("run")
@click.option("--out", metavar="FILE.html", help="By default report/index.html inside RUN.")
@options.first_trees
def command(run: str, out: str | None, trees: int | None) -> None:
    """Write one HTML page of RUN's scores and pictures, and print where it is."""
    from bagwood.report.html.page import write_report

    click.echo(write_report(run, out, trees=trees))
