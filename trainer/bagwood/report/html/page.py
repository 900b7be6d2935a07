"""A run's report: one page, from the store alone."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from threadpoolctl import threadpool_limits

from bagwood.data.dataset import Dataset
from bagwood.errors import BagwoodError
from bagwood.predict.model import Model
from bagwood.report.gather import gather_exhibits
from bagwood.report.html.contents import report_page
from bagwood.report.html.markup import check_replaceable, save_page
from bagwood.report.subject import Subject, model_of
from bagwood.store.page import write_page
from bagwood.store.picture_data import write_exhibits
from bagwood.store.stored import StoredRun

if TYPE_CHECKING:
    from bagwood.engine.driver import Training


def finish_with_report(dataset: Dataset, training: "Training") -> str:
    """Stores the exhibits and the page of a run whose lease is held. Returns where the page is."""
    run = training.run
    assert isinstance(run, StoredRun)
    subject = Subject(Model(run, training.n_trees))
    subject.scores = training.scores
    # The matrices are small, and threads that wait on them would double the processor time.
    with threadpool_limits(1, "blas"):
        subject.exhibits = gather_exhibits(subject, dataset)
        write_exhibits(run, subject.exhibits)
        return write_page(run, report_page(subject), training.n_trees)


def write_report(
    model: Any, out: str | os.PathLike[str] | None = None, *, trees: int | None = None
) -> str:
    """Writes the page to `out`, or into the model's store, and returns where it is."""
    subject = Subject(model_of(model, trees))
    run = subject.model.run
    if out is not None:
        if "://" in os.fspath(out) or not os.fspath(out):
            raise BagwoodError("--out is the name of a local file, such as report.html.")
        check_replaceable(path := Path(out))
        save_page(path, report_page(subject))
        return str(path)
    if not isinstance(run, StoredRun):
        raise BagwoodError("This model has no store to keep a report in; give a file's name.")
    page = report_page(subject)
    try:
        return write_page(run, page, subject.model.n_trees)
    except BagwoodError as error:
        raise BagwoodError(
            f"Cannot write the report into {run.name}; choose a file for it with --out."
        ) from error
