"""One of a model's trees as text. Importing this does not import matplotlib."""

from typing import Any

import numpy as np

from bagwood.learners.text.describe import describe_tree
from bagwood.learners.text.words import Vocabulary
from bagwood.report.inputs import ReportInputs

_DAY = 86_400
_LAST_DAY = 3_000_000


def vocabulary_of(inputs: ReportInputs) -> Vocabulary:
    """Collect the user's words for the features that the model's trees see."""
    names, schema = inputs.model.feature_names, inputs.schema
    if inputs.model.manifest.settings.image:
        return Vocabulary(names, [()] * len(names), schema.classes)

    def as_date(column: int, days: float) -> str | None:
        if schema.columns[column].kind != "date" or not abs(days) < _LAST_DAY:
            return None
        moment = str(np.datetime64(round(days * _DAY), "s"))
        return moment.replace("T", " ").removesuffix(":00").removesuffix(" 00:00")

    levels, gaps = [column.levels for column in schema.columns], inputs.picture_data.gaps
    return Vocabulary(names, levels, schema.classes, as_date, {*gaps.column} if gaps else ())


def tree_text(
    model: Any, index: int = 0, depth: int | None = None, *, target: str | int | None = None
) -> str:
    """Describe one of a model's trees in text, as ``bagwood show`` does.

    A CART tree is listed with its cp table, and an OBSTree as its rules.

    Parameters
    ----------
    model : estimator, str or path
        A fitted Bagwood estimator, or the address of a run.
    index : int, default=0
        Which tree, counting from 0.
    depth : int, optional
        How many levels to list, or how many of an OBSTree's rules. By default, a CART tree or an
        OBSTree is listed whole, and any other tree down to four levels.
    target : str or int, optional
        Which target, by name or number, if the model has several. By default it is the first.

    Returns
    -------
    str
        The listing, with a line for each node or two for each rule.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from bagwood import CartClassifier
    >>> from bagwood.report import tree_text
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> model = CartClassifier(random_state=0).fit(X, y)
    >>> listing = tree_text(model, depth=2)
    """
    inputs = ReportInputs.of(model, target=target or 0)
    words, learner = vocabulary_of(inputs), inputs.model.manifest.settings.learner
    return describe_tree(inputs.model.tree(index), learner, inputs.task, words, depth)
