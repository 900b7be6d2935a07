import re
import time
from typing import TYPE_CHECKING, Any

import click
from click import option

from bagwood.cli import options
from bagwood.cli.options import Count, Group, choice, say, size
from bagwood.errors import BagwoodError

if TYPE_CHECKING:
    from bagwood.data.dataset import Dataset
    from bagwood.engine.driver import Training

_LISTED_DEPTH = 10
"""Levels, or rules; `bagwood show` prints them all."""


def _shape(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"\s*(\d+)\s*[xX\u00d7]\s*(\d+)\s*", text)):
        raise ValueError(f"give height and width, such as 16x16, not {text!r}.")
    return int(match[1]), int(match[2])


_READING = Group(
    "reading",
    option("--test", metavar="DATA", help="Rows to score, with the same columns."),
    option("--target", metavar="COLUMN", help="The column to predict."),
    option("--task", type=choice("classification", "regression"), help="Judged if not given."),
    option("--drop", multiple=True, metavar="COLUMN", help="Leave a column out."),
    option("--keep", multiple=True, metavar="COLUMN", help="Use one that would be left out."),
    option("--categorical", multiple=True, metavar="COLUMN", help="Its values are levels."),
    option("--weight", metavar="COLUMN", help="Each row's weight."),
    option("--group", metavar="COLUMN", help="Rows that are sampled together."),
    *options.FILE_OPTIONS,
)
_SETTINGS = Group(
    "chosen",
    option("--seed", type=int, help="0 by default."),
    option(
        "--voting",
        type=choice("majority", "soft"),
        help="majority by default; soft if a setting stops trees early.",
    ),
    option("--max-samples", type=size, metavar="N|SHARE", help="Rows (or groups) per tree."),
    option("--bootstrap/--no-bootstrap", default=None, help="Draw with replacement."),
    option("--sampling", "strategy", type=choice("plain", "stratified", "balanced")),
    option("--class-weight", type=choice("balanced", "balanced_subsample")),
    option("--oob/--no-oob", default=None, help="Score the rows that a tree did not draw."),
    option("--permutation-importance", is_flag=True, default=None, help="Out of bag; slower."),
    option("--criterion", type=choice("gini", "entropy", "squared_error"), help="Deep trees."),
    option("--max-features", type=size, metavar="N|SHARE|sqrt|log2", help="Deep trees."),
    option("--max-depth", type=Count(), help="Deep trees."),
    option("--min-samples-split", type=Count(), help="Deep trees."),
    option("--min-samples-leaf", type=Count(), help="Deep trees."),
    option("--minsplit", type=Count(), help="CART."),
    option("--minbucket", type=Count(), help="CART."),
    option("--cp", type=float, help="CART."),
    option("--maxdepth", type=Count(), help="CART."),
    option("--split", type=choice("gini", "information"), help="CART."),
    option("--xval", type=int, help="CART and OBSTree: folds that judge the tree's size."),
    option("--prune", type=choice("best", "1se"), help="CART: to that row of the cp table."),
    option("--threshold", type=float, help="OBSTree: a feature is present above this."),
    option("--completeness", type=float, help="OBSTree: the penalty; 0 for none."),
    option("--starts", type=Count(), help="OBSTree: searches per branch."),
    option("--steps", type=Count(), help="OBSTree: steps per search."),
    option("--max-terms", type=Count(), help="OBSTree: conditions per rule."),
    option("--max-branches", type=Count(), help="OBSTree."),
)
_IMAGE = Group(
    "image",
    option("--image", "shape", type=_shape, metavar="HxW", help="Rows are grey images."),
    option("--copies", type=click.IntRange(0), help="Distorted copies of each image."),
    option("--shape-features/--no-shape-features", default=None, help="Describe local shape."),
)


@click.command("train")
@click.argument("data")
@option(
    "--method",
    type=choice("bagging", "forest", "cart", "obstree"),
    default="bagging",
    show_default=True,
)
@option("--trees", type=Count(), help="100 by default; 1 for cart and obstree, bagged if more.")
@option("--out", metavar="RUN", help="A folder or s3://; by default under runs/.")
@_READING
@option("--fallback", metavar="NAME", help="A data set to use if the named one cannot be had.")
@_SETTINGS
@_IMAGE
@options.cluster("local")
@option("--trees-per-task", type=Count(), default=1, help="More when the scheduler is the limit.")
@option("--keep-dashboard", is_flag=True, help="Stay up after the run, until Ctrl-C.")
@option("--report/--no-report", default=True, help="Write the HTML report at the end.")
@options.as_json
def command(
    data: str,
    method: str,
    trees: int | None,
    out: str | None,
    reading: dict[str, Any],
    fallback: str | None,
    chosen: dict[str, Any],
    image: dict[str, Any],
    cluster: dict[str, Any],
    trees_per_task: int,
    keep_dashboard: bool,
    report: bool,
    as_json: bool,
) -> None:
    """Grow trees on DATA (a path, a URL, or usps, myocarde, digits), or finish a run."""
    started = time.perf_counter()
    if image and "shape" not in image:
        raise click.UsageError("--copies and --shape-features need --image.")
    if out == "":
        raise click.UsageError("--out is empty.")
    dataset = _load(data, fallback, reading)
    for note in dataset.notes:
        say(note)

    from bagwood.cli.session import open_session
    from bagwood.cli.watching import live_page, terminal_progress
    from bagwood.engine.driver import Driver, default_address
    from bagwood.ensemble.images import ImageLayer
    from bagwood.ensemble.methods import METHODS, settings_for
    from bagwood.report import summary

    trees = trees or METHODS[method].trees
    layer = ImageLayer(*image.pop("shape"), **image) if image else None
    if out and "voting" not in chosen:
        chosen |= _stored_voting(out)
    settings = settings_for(method, dataset.schema.n_classes, trees, image=layer, **chosen)
    title, metric = f"{method} on {dataset.name}", summary.metric_of(dataset.schema)
    written: dict[str, str] = {}

    def write_report(training: "Training") -> None:
        from bagwood.report.html.page import finish_with_report

        written["report"] = finish_with_report(dataset, training)

    with open_session(**cluster) as session, live_page(session, title, metric) as page:
        with terminal_progress(page.show) as watcher:
            driver = Driver(session.runner, session.threads, trees_per_task, watcher)
            training = driver.train(
                dataset, settings, trees, out or default_address, write_report if report else None
            )
        page.finish(training)
        facts = summary.facts(training.run, trees, training.scores) | written
        facts |= {"trees_grown": training.trees_grown, "seconds": time.perf_counter() - started}
        options.answer(facts, _listing(training) + summary.text(training.run, facts), as_json)
        if keep_dashboard and session.connection:
            _stay()


def _load(data: str, fallback: str | None, reading: dict[str, Any]) -> "Dataset":
    from bagwood.data.load import load_dataset
    from bagwood.data.named import DatasetUnavailable

    try:
        return load_dataset(data, **reading)
    except DatasetUnavailable as error:
        if fallback is None:
            raise
        say(f"{error}\nTraining on {fallback} instead.")
        return load_dataset(fallback, **reading)


def _stored_voting(out: str) -> dict[str, str]:
    """A run keeps the voting that it began with, even if the default is now another."""
    from bagwood.store.stored import open_run

    try:
        return {"voting": open_run(out).manifest.settings.voting}
    except BagwoodError:
        return {}


def _listing(training: "Training") -> str:
    """The tree itself, where one readable tree was asked for."""
    if training.n_trees > 1 or training.run.manifest.settings.learner.name == "deep":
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
