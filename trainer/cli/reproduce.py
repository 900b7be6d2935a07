from typing import Any

import click

from trainer.cli import options


@click.command("reproduce")
@click.option(
    "--out",
    metavar="FOLDER",
    default="runs/studies",
    show_default=True,
    help="For the page, index.html, and the runs, which a later call reuses.",
)
@click.option(
    "--seeds", type=options.Count(), default=5, show_default=True, help="Use seeds 0 to N - 1."
)
@options.cluster("local")
@options.as_json
def command(out: str, seeds: int, cluster: dict[str, Any], as_json: bool) -> None:
    """Run three published studies, and write a page of their figures beside ours."""
    from trainer.cli.session import open_session
    from trainer.studies.reproduce import reproduce

    with open_session(**cluster) as session:
        facts, text = reproduce(session.runner, session.threads, out, seeds, options.say)
    options.answer(facts, text, as_json)
