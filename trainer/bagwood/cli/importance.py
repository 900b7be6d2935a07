from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import click
from click import option

from bagwood.cli import options
from bagwood.cli.options import OptionGroup, say
from bagwood.cli.training import training_options
from bagwood.ensemble.methods import settings_for
from bagwood.ensemble.settings import Sampling, Settings
from bagwood.explain.significance.settings import Significance
from bagwood.learners.deep.learner import DeepTree
from bagwood.parameters import declared

if TYPE_CHECKING:
    from bagwood.explain.significance.table import ImportanceTable

_LISTED = 20
_LEVEL = 0.05


@click.command("importance", cls=options.GroupedCommand)
@click.argument("data", nargs=-1, required=True)
@OptionGroup("reading", training_options.TARGET, title="Common options")
@OptionGroup("asked", *training_options.declared_options(Significance), title="Common options")
@OptionGroup(
    None,
    option("--out", metavar="FILE", help="A table of every column (.csv, .tsv, .parquet)."),
    title="Common options",
)
@options.cluster("threads")
@training_options.READING
@training_options.SCENES
@OptionGroup(
    "chosen",
    *training_options.declared_options(Settings, *declared(Settings).keys() - {"seed"}),
    *training_options.declared_options(Sampling),
    *training_options.declared_options(DeepTree, "monotonic_cst"),
    title="The forests",
)
def command(
    data: tuple[str, ...],
    out: str | None,
    reading: dict[str, Any],
    asked: dict[str, Any],
    chosen: dict[str, Any],
    cluster: dict[str, Any],
) -> None:
    """Give a p-value for the importance of each column of DATA to random forests."""
    import pyarrow as pa

    from bagwood.cli.session import open_session
    from bagwood.cli.watching import terminal_progress
    from bagwood.data.io.output import table_writer
    from bagwood.explain.significance.table import importance_table

    inputs = [*data, *filter(None, [reading.get("labels")])]
    with ExitStack() as stack:
        # A bad name for the output is refused now, and not after the work.
        writer = None if out is None else stack.enter_context(table_writer(out, inputs=inputs))
        dataset = training_options.load(data, reading)
        settings = settings_for("forest", dataset.schema.family, None, **chosen)
        with open_session(**cluster) as on, terminal_progress(lambda _: None) as watcher:
            table = importance_table(
                dataset, settings, None, Significance(**asked), on.runner, on.threads, watcher
            )
        if writer:
            writer.write(pa.table({"column": table.names} | table.numbers).take(table.ranking))
    click.echo(_text(table))
    if out:
        say(f"Wrote every column's row to {out}.")


def _text(table: "ImportanceTable") -> str:
    from bagwood.learners.text.words import aligned, counted, printable

    numbers, shown = table.numbers, table.ranking[:_LISTED]
    rows = [
        [printable(table.names[at]), *(f"{values[at]:.3g}" for values in numbers.values())]
        for at in shown
    ]
    lines = aligned([["column", *numbers], *rows])
    if rest := len(table.names) - len(shown):
        lines.append(f"and {rest:,} more")
    lines.append(
        f"By {table.method.capitalize()}'s method with {counted(table.n_trees, 'tree')}, p_bh is "
        f"under {_LEVEL} for {(numbers['p_bh'] < _LEVEL).sum():,} of "
        f"{counted(len(table.names), 'column')}."
    )
    return "\n".join(lines)
