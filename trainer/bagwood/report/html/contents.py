"""Which pictures fit a run, and how much of a large one they may read."""

from collections.abc import Iterator

from bagwood.predict.model import Model
from bagwood.report.html import tables
from bagwood.report.html.markup import render
from bagwood.report.listing import tree_text
from bagwood.report.plots.canvas import Picture
from bagwood.report.plots.confusion import plot_confusion, training_outcomes
from bagwood.report.plots.curves import plot_cp, plot_error_curve
from bagwood.report.plots.disputed import plot_disputed
from bagwood.report.plots.importances import plot_importances
from bagwood.report.plots.predictions import plot_predictions
from bagwood.report.plots.rules import has_pixel_rules, plot_rules
from bagwood.report.plots.surface import plot_surface
from bagwood.report.plots.tree import plot_tree
from bagwood.report.subject import Subject
from bagwood.store.stored import StoredRun

_SURFACE = {"trees": 200, "blocks": 10, "size": 2**24}
_IMPORTANCE = {"trees": 5000, "blocks": 100, "size": 2**26}
_MOST_LEAVES_LISTED = 1001


def report_page(subject: Subject) -> bytes:
    model = subject.model
    listed = model.n_trees == 1 and len(model.tree(0)["leaf_value"]) <= _MOST_LEAVES_LISTED
    return render(
        "report/html/page.html",
        title=tables.title_of(subject),
        about=tables.about(subject),
        scores=tables.score_table(subject),
        by_class=tables.class_table(subject),
        cautions=tables.cautions(subject),
        performance=_performance(subject),
        insides=_insides(subject),
        listing=tree_text(subject).splitlines() if listed else None,
        identity=model.manifest.identity,
    )


def _performance(subject: Subject) -> Iterator[Picture]:
    model = subject.model
    if subject.scored_sides:
        yield plot_confusion(subject) if subject.schema.n_classes else plot_predictions(subject)
    if training_outcomes(model):
        yield plot_confusion(subject, side="training")
    if model.n_trees > 1 and subject.curve_sides:
        yield plot_error_curve(subject)
    if model.n_trees == 1 and model.manifest.settings.learner.name == "cart":
        yield plot_cp(model)
    if subject.disputed_side:
        yield plot_disputed(subject)


def _insides(subject: Subject) -> Iterator[Picture]:
    model = subject.model
    tree = plot_rules(subject) if has_pixel_rules(subject) else plot_tree(subject)
    if model.n_trees == 1:
        yield tree
    yield plot_importances(subject, trees=_affordable(model, **_IMPORTANCE))
    if subject.exhibits.plane:
        yield plot_surface(subject, trees=_affordable(model, **_SURFACE))
    if model.n_trees > 1:
        yield tree


def _affordable(model: Model, trees: int, blocks: int, size: int) -> int:
    """How many of the first trees are within those bounds; a block of them at least."""
    run, total = model.run, 0
    for block, count in model.manifest.layout.blocks(min(trees, model.n_trees)):
        if block and (block >= blocks or size < 0):
            break
        size -= run.model_bytes(block) if isinstance(run, StoredRun) else 0
        total += count
    return total
