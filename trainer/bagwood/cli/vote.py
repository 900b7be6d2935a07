import click

from bagwood.cli import options


@click.command("vote")
@click.argument("run")
@options.first_trees
@options.as_json
def command(run: str, trees: int | None, as_json: bool) -> None:
    """Count the votes stored in RUN, growing and changing nothing."""
    from bagwood.engine.reduce import reduce_votes
    from bagwood.report import summary
    from bagwood.store.stored import open_run
    from bagwood_cluster.machine import usable_cores
    from bagwood_cluster.threads import ThreadRunner

    stored = open_run(run)
    trees = stored.usable_trees(trees)
    facts = summary.facts(stored, trees, reduce_votes(stored, trees, ThreadRunner(usable_cores())))
    options.answer(facts, summary.text(stored, facts), as_json)
