import click

from trainer.cli import options


@click.command("vote")
@click.argument("run")
@options.first_trees
@options.as_json
def command(run: str, trees: int | None, as_json: bool) -> None:
    """Count the votes stored in RUN, growing and changing nothing."""
    from cluster.machine import usable_cores
    from cluster.threads import ThreadRunner
    from trainer.engine.reduce import reduce_votes
    from trainer.report import summary
    from trainer.store.stored import open_run

    stored = open_run(run)
    trees = stored.usable_trees(trees)
    facts = summary.facts(stored, trees, reduce_votes(stored, trees, ThreadRunner(usable_cores())))
    options.answer(facts, summary.text(stored, facts), as_json)
