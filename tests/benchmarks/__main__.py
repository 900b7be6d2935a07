"""`make bench`: Bagwood beside its peers, on the same two cores, in one run."""

import json
import os
import tempfile
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import click

SECTIONS = (
    "threads",
    "predicting",
    "on_dask",
    "scheduler",
    "start",
    "scaling",
    "limits",
    "quality",
    "sparse",
    "explaining",
    "reporting",
    "intervals",
    "p_values",
    "targets",
    "maps",
)


def _cell(value):
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"
    return str(value)


@click.command(help=__doc__)
@click.argument("sections", nargs=-1, type=click.Choice(SECTIONS))
@click.option("--workload", "workloads", multiple=True, help="Of the section threads.")
@click.option("--without", multiple=True, help="A peer to leave out.")
@click.option("--scale", default=1.0, help="Below 1, smaller tables and fewer trees.")
@click.option("--json", "as_json", is_flag=True, help="One object a line.")
def main(sections, workloads, without, scale, as_json):
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    only = SimpleNamespace(workloads=workloads, without=without)
    for section in sections or SECTIONS:
        module, header = import_module(f"tests.benchmarks.{section}"), None
        if not as_json:
            click.echo(f"\n## {module.__doc__}")
        with tempfile.TemporaryDirectory() as folder:
            for row in module.run(scale, Path(folder), only):
                if as_json:
                    click.echo(json.dumps({"section": section, **row}))
                    continue
                if list(row) != header:
                    header = list(row)
                    click.echo(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
                click.echo(f"| {' | '.join(map(_cell, row.values()))} |")


if __name__ == "__main__":
    main()
