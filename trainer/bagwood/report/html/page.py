"""A run's report: which tables and pictures go on its page, and where the page is written."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from threadpoolctl import threadpool_limits

from bagwood.data.dataset import Dataset
from bagwood.errors import BagwoodError
from bagwood.predict.model import Model
from bagwood.report.drawing.canvas import Picture
from bagwood.report.html import wording
from bagwood.report.html.markup import check_replaceable, render, save_page
from bagwood.report.inputs import ReportInputs, model_of
from bagwood.report.listing import tree_text
from bagwood.report.picture_data import inputs_after_training
from bagwood.report.plots.curves import plot_cp, plot_error_curve
from bagwood.report.plots.disputed import plot_disputed
from bagwood.report.plots.importances import plot_importances
from bagwood.report.plots.rules import has_pixel_rules, plot_rules
from bagwood.report.plots.surface import plot_surface
from bagwood.report.plots.tree import plot_tree
from bagwood.report.tasks import view_of
from bagwood.store.page import write_page
from bagwood.store.picture_data import write_picture_data
from bagwood.store.stored import StoredRun

if TYPE_CHECKING:
    from bagwood.engine.driver import Training


_SURFACE = {"trees": 200, "blocks": 10, "size": 2**24}
_IMPORTANCE = {"trees": 5000, "blocks": 100, "size": 2**26}
_MOST_LEAVES_LISTED = 1001


def finish_with_report(dataset: Dataset, training: "Training") -> str:
    """Store the picture data and the page of a run whose lease is held. Return the page's place."""
    run = training.run
    assert isinstance(run, StoredRun)
    # The matrices are small, and threads that wait on them would double the processor time.
    with threadpool_limits(1, "blas"):
        inputs = inputs_after_training(Model(run, training.n_trees), training.scores, dataset)
        write_picture_data(run, inputs.picture_data)
        return write_page(run, _report_page(inputs), training.n_trees)


def write_report(
    model: Any, out: str | os.PathLike[str] | None = None, *, trees: int | None = None
) -> str:
    """Write a model's report as one HTML file, as ``bagwood report`` does.

    The page says what was trained on what, gives the scores with 95% intervals, and draws the
    pictures that suit the model. It loads nothing and runs no script. A model that was fitted from
    Python keeps no principal components, so its report has no decision surface.

    Parameters
    ----------
    model : estimator, str or path
        A fitted Bagwood estimator, or the address of a run.
    out : str or path, optional
        A local file. If it exists, it must be an earlier report. By default the page is written
        into the model's store, so a model without a store needs `out`.
    trees : int, optional
        Report on only this many of the first trees. Single rows are then scored only if the model
        was trained into a store.

    Returns
    -------
    str
        Where the page was written.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from bagwood import RandomForestClassifier
    >>> from bagwood.report import write_report
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> model = RandomForestClassifier(oob_score=True, random_state=0).fit(X, y)
    >>> write_report(model, "wine.html")
    'wine.html'
    """
    inputs = ReportInputs(model_of(model, trees))
    run = inputs.model.run
    if out is not None:
        if "://" in os.fspath(out) or not os.fspath(out):
            raise BagwoodError("--out is the name of a local file, such as report.html.")
        check_replaceable(path := Path(out))
        save_page(path, _report_page(inputs))
        return str(path)
    if not isinstance(run, StoredRun):
        raise BagwoodError("This model has no store to keep a report in; give a file's name.")
    page = _report_page(inputs)
    try:
        return write_page(run, page, inputs.model.n_trees)
    except BagwoodError as error:
        raise BagwoodError(
            f"Cannot write the report into {run.name}; choose a file for it with --out."
        ) from error


def _report_page(inputs: ReportInputs) -> bytes:
    model, view = inputs.model, view_of(inputs.task)
    listed = model.n_trees == 1 and len(model.tree(0)["leaf_value"]) <= _MOST_LEAVES_LISTED
    return render(
        "report/html/page.html",
        title=wording.title_of(inputs),
        about=wording.about(inputs),
        scores=view.score_table(inputs),
        details=view.detail_table(inputs),
        cautions=wording.cautions(inputs),
        performance=_score_pictures(inputs),
        structure=_structure_pictures(inputs),
        listing=tree_text(inputs).splitlines() if listed else None,
        identity=model.manifest.identity,
    )


def _score_pictures(inputs: ReportInputs) -> Iterator[Picture]:
    model = inputs.model
    yield from view_of(inputs.task).score_pictures(inputs)
    if model.n_trees > 1 and inputs.curve_sides:
        yield plot_error_curve(inputs)
    if model.n_trees == 1 and model.manifest.settings.learner.name == "cart":
        yield plot_cp(model)
    if inputs.disputed_side:
        yield plot_disputed(inputs)


def _structure_pictures(inputs: ReportInputs) -> Iterator[Picture]:
    model = inputs.model
    tree = plot_rules(inputs) if has_pixel_rules(inputs) else plot_tree(inputs)
    if model.n_trees == 1:
        yield tree
    yield plot_importances(inputs, trees=_trees_within(model, **_IMPORTANCE))
    if inputs.picture_data.plane:
        yield plot_surface(inputs, trees=_trees_within(model, **_SURFACE))
    if model.n_trees > 1:
        yield tree


def _trees_within(model: Model, trees: int, blocks: int, size: int) -> int:
    """Count the first trees that are within these limits. The first block always counts."""
    run, total = model.run, 0
    for block, count in model.manifest.layout.blocks(min(trees, model.n_trees)):
        if block and (block >= blocks or size < 0):
            break
        size -= run.model_bytes(block) if isinstance(run, StoredRun) else 0
        total += count
    return total
