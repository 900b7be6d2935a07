"""Which pictures fit a run, and how much of a large one they may read."""

from collections.abc import Iterator

from bagwood.predict.model import Model
from bagwood.report.drawing.canvas import Picture
from bagwood.report.html import wording
from bagwood.report.html.markup import render
from bagwood.report.inputs import ReportInputs
from bagwood.report.listing import tree_text
from bagwood.report.plots.curves import plot_cp, plot_error_curve
from bagwood.report.plots.disputed import plot_disputed
from bagwood.report.plots.importances import plot_importances
from bagwood.report.plots.rules import has_pixel_rules, plot_rules
from bagwood.report.plots.surface import plot_surface
from bagwood.report.plots.tree import plot_tree
from bagwood.report.tasks import view_of
from bagwood.store.stored import StoredRun

_SURFACE = {"trees": 200, "blocks": 10, "size": 2**24}
_IMPORTANCE = {"trees": 5000, "blocks": 100, "size": 2**26}
_MOST_LEAVES_LISTED = 1001


def report_page(inputs: ReportInputs) -> bytes:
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
