import click


@click.command("show")
@click.argument("run")
@click.option("--tree", type=click.IntRange(0), default=0, help="Which tree, counting from 0.")
@click.option("--depth", type=click.IntRange(1), help="Only the top levels, or the first rules.")
def command(run: str, tree: int, depth: int | None) -> None:
    """Print one of RUN's trees as text."""
    from bagwood.predict.model import Model
    from bagwood.report.listing import tree_text
    from bagwood.store.stored import open_run

    stored = open_run(run)
    click.echo(tree_text(Model(stored, stored.trees), tree, depth))  # It need not be finished.
