"""A run's report: how its page is put together, and where the page is written."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from threadpoolctl import threadpool_limits

from bagwood.data.dataset import Dataset, Examples
from bagwood.errors import BagwoodError
from bagwood.predict.model import Model
from bagwood.report.html.markup import check_replaceable, render, save_page
from bagwood.report.inputs import ReportInputs, model_of
from bagwood.report.sections import sections_of
from bagwood.report.sections.run import subtitle_of, title_of
from bagwood.report.summaries.gather import add_picture_data, inputs_after_training
from bagwood.store.page import write_page
from bagwood.store.picture_data import write_picture_data
from bagwood.store.stored import StoredRun

if TYPE_CHECKING:
    from bagwood.engine.driver import Training


def finish_with_report(dataset: Dataset, training: "Training") -> str:
    """Store the picture data and the page of a run whose lease is held. Return the page's place."""
    run = training.run
    assert isinstance(run, StoredRun)
    # The matrices are small, and threads that wait on them would double the processor time.
    with threadpool_limits(1, "blas"):
        inputs = inputs_after_training(Model(run, training.n_trees), training.scores, dataset)
        write_picture_data(run, [view.picture_data for view in inputs.targets_in_full])
        return write_page(run, _report_page(inputs), training.n_trees)


def write_report(
    model: Any,
    out: str | os.PathLike[str] | None = None,
    *,
    trees: int | None = None,
    X: Any = None,
    y: Any = None,
) -> str:
    """Write a model's report as one HTML file, as ``bagwood report`` does.

    The page says what was trained on what, gives the scores with 95% intervals, and draws the
    pictures that suit the model. It shows no row, loads nothing and runs no script. A model that
    was fitted from Python keeps no summary of its rows, so it needs `X` for Shapley values and a
    decision surface.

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
    X : array-like or DataFrame, optional
        Rows to summarise and explain, such as the training rows. The page shows none of them.
    y : array-like, optional
        The true targets of `X`. The scores are then those of these rows, unless the model can tell
        that they are its training rows.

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
    >>> write_report(model, "wine.html", X=X)
    'wine.html'
    """
    inputs = _with_rows(model_of(model, trees), X, y)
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


def _with_rows(model: Model, X: Any, y: Any) -> ReportInputs:
    """The page draws summaries of the caller's rows, as of a command's, and not the rows."""
    inputs, given = ReportInputs(model), ReportInputs.of_all_targets(model, X, y)
    if not (rows := given.given):
        return inputs
    if y is not None and not _are_training_rows(rows, inputs):
        inputs.scores = given.scores
    add_picture_data(inputs, rows, {"given": rows})
    return inputs


def _are_training_rows(rows: Examples, inputs: ReportInputs) -> bool:
    oob = inputs.scores.get("oob")
    if not oob or rows.y is None or len(rows.y) != inputs.model.manifest.n_rows:
        return False
    return np.array_equal(rows.y[oob.rows], oob.truth)


def _report_page(inputs: ReportInputs) -> bytes:
    for view in inputs.targets_in_full:
        view.picture_data = view.picture_data.without_rows()
    return render(
        "report/html/page.html",
        title=title_of(inputs),
        subtitle=subtitle_of(inputs),
        sections=sections_of(inputs),
        identity=inputs.model.manifest.identity,
    )
