"""Which columns drive the model's answers, and in which direction."""

import numpy as np

from bagwood.explain.shapley import why_no_shapley_values
from bagwood.learners.text.words import counted
from bagwood.report.drawing.text import padded, quoted, shortened_apart
from bagwood.report.inputs import ReportInputs
from bagwood.report.plots.effects import (
    BinnedColumn,
    binned_columns,
    effect_words,
    plot_dependence,
    plot_shapley_summary,
)
from bagwood.report.plots.importances import plot_importances
from bagwood.report.sections.base import Block, Section

_TITLE = "What drives its answers"
_NO_EFFECTS = "This report has no Shapley values. The command “bagwood explain” can compute them."
_MOST_PLOTS, _MOST_NAMED = 6, 3


def section(inputs: ReportInputs) -> Section | None:
    # A split's gain is shared by all the targets, so it is shown only once.
    importances = [] if inputs.target else [plot_importances(inputs, trees=inputs.importance_trees)]
    found = inputs.picture_data.effects
    if not found or found.basis[1] > inputs.model.n_trees:
        absent = [_NO_EFFECTS] * (
            not inputs.image_shape and not why_no_shapley_values(inputs.model)
        )
        return (
            Section(_TITLE, [importances, *absent], _by_impurity(inputs)) if importances else None
        )
    columns, (rows, trees) = binned_columns(inputs, found), found.basis.tolist()
    part = f", with the first {counted(trees, 'tree')}" * (trees < inputs.model.n_trees)
    blocks: list[Block] = [
        f"A column's effect on a row is its Shapley value: how far it moves "
        f"{effect_words(inputs, columns)} from the average. These are the effects on {rows:,} "
        f"rows{part}. They describe the model, and need not be causes.",
        [plot_shapley_summary(inputs, columns), *importances],
    ]
    if drawn := [each for each in columns if len(each.values) > 1][:_MOST_PLOTS]:
        blocks += _dependence(inputs, drawn)
    return Section(_TITLE, blocks, _leading([each.column.name for each in columns]))


def _dependence(inputs: ReportInputs, columns: list[BinnedColumn]) -> list[Block]:
    intro = "In these dependence plots, a dot is the mean effect in a bin of at least ten rows"
    if inputs.schema.n_classes > 2:
        intro += ", on each of the three classes that the column moves most."
        reached = [each.effects[..., 0].ravel() for each in columns]
    else:
        intro += ", and the band holds the middle 80% of them."
        reached = [each.effects.ravel() for each in columns]
    effects = np.concatenate([[0], *reached])
    ends = padded(effects.min(), effects.max())
    titles = shortened_apart((each.column.name for each in columns), 2.6)
    pairs = zip(columns, titles, strict=True)
    return [intro, [plot_dependence(inputs, each, title, ends) for each, title in pairs]]


def _by_impurity(inputs: ReportInputs) -> list[str]:
    if inputs.image_shape:
        return []
    leading = inputs.leading_columns[: np.count_nonzero(inputs.importances.impurity)]
    return _leading([inputs.schema.names[column] for column in leading])


def _leading(names: list[str]) -> list[str]:
    if not names:
        return []
    first, *others = map(quoted, shortened_apart(names[:_MOST_NAMED], 4))
    return [f"It relies most on {first}" + f", then on {' and '.join(others)}" * bool(others) + "."]
