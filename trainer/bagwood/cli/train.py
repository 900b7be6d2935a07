import re
import time
from typing import TYPE_CHECKING, Any, Literal

import click
from click import option

from bagwood.cli import options
from bagwood.cli.options import Count, OptionGroup, choice, say
from bagwood.cli.training import training_options
from bagwood.ensemble.methods import METHODS, settings_for
from bagwood.ensemble.settings import ImageSettings, Sampling, Settings
from bagwood.learners.registry import LEARNERS
from bagwood.parameters import declared
from bagwood.tasks import task_for

if TYPE_CHECKING:
    from bagwood.engine.driver import Training

_LISTED_DEPTH = 10
"""How many levels of a tree, or rules, to print. `bagwood show` prints them all."""


def _shape(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"\s*(0*[1-9]\d*)\s*[xX\u00d7]\s*(0*[1-9]\d*)\s*", text)):
        raise click.BadParameter(f"give height and width, such as 16x16, not {text!r}.")
    return int(match[1]), int(match[2])


class _CountOrAuto(Count):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if (text := str(value).strip().lower()) == "auto":
            return text
        if not re.fullmatch(r"[-+]?\d[\d_]*", text):
            self.fail(f"it must be a whole number or auto, not {value!r}.", param, ctx)
        return super().convert(value, param, ctx)


def _learner_options(function: Any) -> Any:
    """A group for each learner. An option that two of them share is listed under the first."""
    learners = list(LEARNERS.values())
    while learners:  # From the last, as decorators are applied.
        learner, shared = learners.pop(), (name for each in learners for name in declared(each))
        own = training_options.declared_options(learner, *shared)
        function = OptionGroup("chosen", *own, title=learner.title)(function)
    return function


class _RecordedCommand(options.GroupedCommand):
    """Keeps its arguments as they were typed, for the run's record."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["arguments"] = list(args)
        return super().parse_args(ctx, args)


@click.command("train", cls=_RecordedCommand)
@click.argument("data", nargs=-1, required=True)
@OptionGroup(
    "reading",
    training_options.TARGET,
    option("--test", metavar="DATA", help="Other rows to score, with the same columns."),
    title="Common options",
)
@OptionGroup(
    None,
    option(
        "--method",
        type=choice(*METHODS),
        default="bagging",
        help="The kind of model. auto is the most accurate. [default: bagging]",
    ),
    option(
        "--trees",
        type=_CountOrAuto(),
        metavar="N|auto",
        help="How many to grow. auto stops when more would not help. [default: 100, or 1 for "
        "cart and obstree]",
    ),
    option("--out", metavar="RUN", help="A folder or s3:// address. [default: under runs/]"),
    title="Common options",
)
@options.cluster("local")
@OptionGroup(
    None,
    option("--trees-per-task", type=Count(), default=1, help="Raise it if the scheduler is busy."),
    option("--keep-dashboard", is_flag=True, help="Stay up after the run, until Ctrl-C."),
    title="Where the work runs",
)
@training_options.READING
@training_options.SCENES
@OptionGroup(
    "chosen",
    *training_options.declared_options(Settings),
    *training_options.declared_options(Sampling),
    title="Sampling and voting",
)
@_learner_options
@OptionGroup(
    "image",
    option("--image", "shape", type=_shape, metavar="HxW", help="Each row is a grey image."),
    *training_options.declared_options(ImageSettings),
    title="Images",
)
@option("--report/--no-report", default=True, help="Whether to write the HTML report at the end.")
@options.as_json
def command(
    data: tuple[str, ...],
    method: str,
    trees: int | Literal["auto"] | None,
    out: str | None,
    reading: dict[str, Any],
    chosen: dict[str, Any],
    image: dict[str, Any],
    cluster: dict[str, Any],
    trees_per_task: int,
    keep_dashboard: bool,
    report: bool,
    as_json: bool,
) -> None:
    """Grow trees on DATA (a path, a URL, or a data set's name), or finish a run.

    The data sets are digits, usps, myocarde and fashion-mnist. A scene needs --labels, and may be
    given as one file for each band.
    """
    started = time.perf_counter()
    if image and "shape" not in image:
        raise click.UsageError("--copies and --shape-features need --image.")
    if out == "":
        raise click.UsageError("--out is empty.")
    dataset = training_options.load(data, reading)

    from bagwood.cli.session import open_session
    from bagwood.cli.training.provenance import record_command
    from bagwood.cli.watching import live_page, terminal_progress
    from bagwood.engine.driver import Driver, default_address
    from bagwood.ensemble.images import ImageTransform
    from bagwood.report import summary
    from bagwood.store.stored import stored_settings

    n_trees = None if trees == "auto" else trees or METHODS[method].trees
    layer = ImageTransform(*image.pop("shape"), **image) if image else None
    if out and method != "auto" and (begun := stored_settings(out)):
        chosen.setdefault("voting", begun.voting)  # A run keeps the voting that it began with.
    settings = settings_for(method, dataset.schema.family, n_trees, image=layer, **chosen)
    if dataset.train.groups is not None and trees == 1 and method in ("cart", "obstree"):
        say("Cross-validation parts the rows of a group, so it flatters. A forest does not.")
    title, metric = f"{method} on {dataset.name}", task_for(dataset.schema.task).metric
    written: dict[str, str] = {}

    def describe(training: "Training") -> None:
        record_command(dataset, training, time.perf_counter() - started)
        if report:
            from bagwood.report.html.page import finish_with_report

            written["report"] = finish_with_report(dataset, training)

    with open_session(**cluster) as session, live_page(session, title, metric) as page:
        with terminal_progress(page.show) as watcher:
            driver = Driver(session.runner, session.threads, trees_per_task, watcher)
            training = driver.train(dataset, settings, n_trees, out or default_address, describe)
        page.finish(training)
        facts = summary.facts(training.run, training.n_trees, training.scores) | written
        if stopping := training.stopping:
            facts |= {"converged": stopping.converged, "possible_gain": stopping.possible_gain}
        facts |= {"trees_grown": training.trees_grown, "seconds": time.perf_counter() - started}
        options.answer(facts, _listing(training) + summary.text(training.run, facts), as_json)
        if training.advice:
            say(training.advice)
        if keep_dashboard and session.connection:
            _stay()


def _listing(training: "Training") -> str:
    """The tree itself, where one readable tree was asked for."""
    if training.n_trees > 1 or training.run.manifest.settings.learner.name in ("deep", "auto"):
        return ""
    from bagwood.predict.model import Model
    from bagwood.report.listing import tree_text

    return f"\n{tree_text(Model(training.run, 1), depth=_LISTED_DEPTH)}\n"


def _stay() -> None:
    try:
        say("The dashboard stays up; Ctrl-C ends it.")
        while True:
            time.sleep(3600)
    except KeyboardInterrupt:
        pass
