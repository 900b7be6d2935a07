"""Options that several commands share."""

import json
from collections.abc import Callable
from typing import Any

import click

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


class Count(click.IntRange):
    name = "integer"

    def __init__(self) -> None:
        super().__init__(min=1)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if click.INT.convert(value, param, ctx) < 1:
            self.fail(f"it must be at least 1, not {value}.", param, ctx)
        return int(value)


def size(text: str) -> int | float | str:
    """A count, a share such as 0.5, or a word such as sqrt."""
    if text.isdigit():
        return int(text)
    if text.endswith("%"):
        return float(text[:-1]) / 100
    return text.lower() if text[:1].isalpha() else float(text)


class Group:
    """Options that reach the command together, as one dict of those that were given."""

    def __init__(self, name: str, *options: Decorator) -> None:
        self._name, self._options = name, options

    def __call__(self, function: Any) -> Any:
        before = len(getattr(function, "__click_params__", ()))
        for option in reversed(self._options):
            function = option(function)
        for parameter in function.__click_params__[before:]:
            parameter.expose_value, parameter.callback = False, self._collect
        return function

    def _collect(self, ctx: click.Context, parameter: click.Parameter, value: Any) -> None:
        given = ctx.params.setdefault(self._name, {})
        if value is not None and value != ():
            given[parameter.name] = value


def choice(*words: str) -> click.Choice[str]:
    return click.Choice(words, case_sensitive=False)


as_json = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON object; all else goes to stderr."
)
first_trees = click.option("--trees", type=Count(), help="Use only the first N trees.")

FILE_OPTIONS = (
    click.option("--date-order", type=choice("dmy", "mdy", "ymd"), help="If dates do not show it."),
    click.option("--decimal", type=choice("point", "comma"), help="If numbers do not show it."),
    click.option(
        "--missing",
        multiple=True,
        metavar="MARK",
        help="What stands for a missing value, such as -999, in place of NA and the usual marks.",
    ),
    click.option("--header/--no-header", default=None, help="Whether columns have names."),
    click.option("--sheet", metavar="NAME", help="Of a workbook."),
    click.option("--encoding", metavar="NAME", help="Of a text file, such as cp1252."),
)


def cluster(default: str) -> Group:
    return Group(
        "cluster",
        click.option(
            "--cluster",
            "spec",
            default=default,
            show_default=True,
            metavar="local|threads|ADDRESS|FILE.yaml",
            help="Where the work runs; threads starts no cluster.",
        ),
        click.option("--workers", type=Count(), help="Workers of a cluster that we start."),
        click.option("--threads", type=Count(), help="Threads of each."),
        click.option("--memory-limit", metavar="SIZE", help="Memory of each, such as 4GB."),
        click.option("--dashboard-port", type=int, help="8787 by default; another if it is busy."),
        click.option("--tls", metavar="FOLDER", help="Certificates, from `bagwood certs`."),
    )


def say(line: str) -> None:
    click.echo(line, err=True)


def answer(facts: dict[str, Any], text: str, as_json: bool) -> None:
    click.echo(text, err=as_json)
    if as_json:
        click.echo(json.dumps(facts, allow_nan=False))
