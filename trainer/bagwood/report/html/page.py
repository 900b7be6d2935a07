"""A run's report: how its page is put together, and where the page is written."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from threadpoolctl import threadpool_limits

from bagwood.data.dataset import Dataset
from bagwood.errors import BagwoodError
from bagwood.predict.model import Model
from bagwood.report.html.markup import check_replaceable, render, save_page
from bagwood.report.inputs import ReportInputs, model_of
from bagwood.report.picture_data import inputs_after_training
from bagwood.report.sections import sections_of
from bagwood.report.sections.run import subtitle_of, title_of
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
    return render(
        "report/html/page.html",
        title=title_of(inputs),
        subtitle=subtitle_of(inputs),
        sections=sections_of(inputs),
        identity=inputs.model.manifest.identity,
    )
