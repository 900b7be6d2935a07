"""Options that several commands share."""

import json
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import click

from bagwood.errors import BagwoodError
from bagwood.parameters import FLAG, Parameter

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


class Count(click.ParamType):
    name = "N"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if click.INT.convert(value, param, ctx) < 1:
            self.fail(f"it must be at least 1, not {value}.", param, ctx)
        return int(value)


def option_for(field: str, declaration: Parameter, note: str = "") -> Decorator:
    """The option that a declared parameter stands for. Unless it is given, its value is None."""
    flag, help = f"--{declaration.option}", f"{declaration.help} {note}".strip()
    if FLAG in declaration.allowed:
        return click.option(f"{flag}/--no-{declaration.option}", field, default=None, help=help)
    forms = [form for kind in declaration.allowed for form in kind.typed_as]

    def parsed(text: str) -> Any:
        try:
            return declaration.checked((declaration.from_text or _value_of)(text))
        except BagwoodError:
            typed = tuple(kind for kind in declaration.allowed if kind.typed_as)
            wanted = replace(declaration, allowed=typed).words
            raise click.BadParameter(f"it must be {wanted}, not {text}.") from None

    return click.option(flag, field, type=parsed, metavar="|".join(forms), help=help)


def _value_of(text: str) -> int | float | str:
    """A count, a number such as 0.5 or 50%, or a word such as sqrt."""
    with suppress(ValueError):
        return int(text)
    with suppress(ValueError):
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    return text.lower()


class OptionGroup:
    """Options that stand under one title in the help.

    With a `name`, they reach the command together, as one dict of those that were given.
    """

    def __init__(self, name: str | None, *options: Decorator, title: str = "Options") -> None:
        self._name, self._options, self._title = name, options, title

    def __call__(self, function: Any) -> Any:
        before = len(getattr(function, "__click_params__", ()))
        for option in reversed(self._options):
            function = option(function)
        for parameter in function.__click_params__[before:]:
            parameter.title = self._title
            if self._name:
                parameter.expose_value, parameter.callback = False, self._collect
        return function

    def _collect(self, ctx: click.Context, parameter: click.Parameter, value: Any) -> None:
        given = ctx.params.setdefault(str(self._name), {})
        if value is not None and value != ():
            given[parameter.name] = value


class GroupedCommand(click.Command):
    """Lists its options under their groups' titles."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections = defaultdict(list)
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                sections[getattr(parameter, "title", "Output")].append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records, col_max=24)


def choice(*words: str) -> click.Choice[str]:
    return click.Choice(words, case_sensitive=False)


as_json = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON object; all else goes to stderr."
)
first_trees = click.option("--trees", type=Count(), help="Use only the first N trees.")

FILE_OPTIONS = (
    click.option(
        "--date-order",
        type=choice("dmy", "mdy", "ymd"),
        help="The order of day, month and year, if the dates do not show it.",
    ),
    click.option(
        "--decimal",
        type=choice("point", "comma"),
        help="The decimal mark, if the numbers do not show it.",
    ),
    click.option(
        "--missing",
        multiple=True,
        metavar="MARK",
        help="What stands for a missing value, such as -999, in place of NA and the usual marks.",
    ),
    click.option(
        "--header/--no-header", default=None, help="Whether the first row names the columns."
    ),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook to read."),
    click.option("--encoding", metavar="NAME", help="A text file's encoding, such as cp1252."),
)


def cluster(default: str) -> OptionGroup:
    return OptionGroup(
        "cluster",
        click.option(
            "--cluster",
            "spec",
            default=default,
            show_default=True,
            metavar="local|threads|ADDRESS|FILE.yaml",
            help="Where the work runs; threads starts no cluster.",
        ),
        click.option("--workers", type=Count(), help="How many workers to start."),
        click.option("--threads", type=Count(), help="Each worker's threads."),
        click.option("--memory-limit", metavar="SIZE", help="Each worker's memory, such as 4GB."),
        click.option(
            "--dashboard-port",
            type=int,
            help="The dashboard's port: 8787, or another if that is busy.",
        ),
        click.option("--tls", metavar="FOLDER", help="Certificates, from `bagwood certs`."),
        title="Where the work runs",
    )


def say(line: str) -> None:
    click.echo(line, err=True)


def answer(facts: dict[str, Any], text: str, as_json: bool) -> None:
    click.echo(text, err=as_json)
    if as_json:
        click.echo(json.dumps(facts, allow_nan=False))
