from typing import Any

import click

from bagwood.cli import options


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
    from bagwood.cli.session import open_session
    from bagwood.studies import write_up
    from bagwood.studies.reproduce import prepare_folder, reproduce

    folder = prepare_folder(out)
    with open_session(**cluster) as session:
        facts = reproduce(session.another_runner, folder, seeds, options.say)
    options.answer(facts, write_up.text(facts), as_json)
