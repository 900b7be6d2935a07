import click

from bagwood.cli import options


@click.command("status")
@click.argument("run")
@options.as_json
def command(run: str, as_json: bool) -> int:
    """Show RUN's progress and settings, and verify it. Exits with 1 if it is damaged."""
    from bagwood.report.status import status_facts, status_text
    from bagwood.store.stored import open_run

    facts = status_facts(open_run(run))
    options.answer(facts, status_text(facts), as_json)
    return 1 if facts["damage"] else 0
