import click


@click.command("show")
@click.argument("run")
@click.option("--tree", type=click.IntRange(0), default=0, help="Which tree, counting from 0.")
@click.option("--depth", type=click.IntRange(1), help="Only the top levels, or the first rules.")
def command(run: str, tree: int, depth: int | None) -> None:
    """Print one of RUN's trees as text, once for each target."""
    from bagwood.predict.model import Model
    from bagwood.report.listing import tree_text
    from bagwood.store.stored import open_run

    stored = open_run(run)
    model, schema = Model(stored, stored.trees), stored.manifest.schema  # It need not be finished.
    for target, name in enumerate(schema.target_names):
        if schema.targets:
            click.echo("\n" * bool(target) + f"Target: {name!r}")
        click.echo(tree_text(model.of_target(target), tree, depth))
