import click

from bagwood.cli import options
from bagwood.cli.options import say


@click.command("export")
@click.argument("run")
@click.option(
    "--out",
    required=True,
    metavar="FILE",
    help="An ONNX file (.onnx), or a new store that holds the model alone (.zarr).",
)
@options.first_trees
def command(run: str, out: str, trees: int | None) -> None:
    """Write RUN's model for use elsewhere, without its targets, votes or report."""
    from bagwood.data.names import counted
    from bagwood.export.files import export_run

    model = export_run(run, out, trees)
    say(f"Wrote {counted(model.n_trees, 'tree')} to {out}.")
