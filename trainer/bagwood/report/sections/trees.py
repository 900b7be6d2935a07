"""The model itself: whether it is large enough, its decision surface, and its first tree."""

from bagwood.report.drawing.text import quoted
from bagwood.report.inputs import ReportInputs
from bagwood.report.listing import tree_text
from bagwood.report.plots.curves import plot_cp, plot_error_curve
from bagwood.report.plots.rules import has_pixel_rules, plot_rules
from bagwood.report.plots.surface import plot_surface
from bagwood.report.plots.tree import plot_tree
from bagwood.report.sections.base import Block, Folded, Listing, Section

_MOST_LEAVES_LISTED = 1001


def section(inputs: ReportInputs) -> Section | None:
    model, pictures = inputs.model, []
    if inputs.task.adds_scores:  # No tree of it means anything alone.
        has_surface = inputs.picture_data.plane
        return Section("The decision surface", [[plot_surface(inputs)]]) if has_surface else None
    if model.n_trees > 1 and inputs.curve_sides:
        pictures.append(plot_error_curve(inputs))
    if model.n_trees == 1 and model.manifest.settings.learner.name == "cart":
        pictures.append(plot_cp(model))
    if inputs.picture_data.plane:
        trees = inputs.trees_within(trees=200, blocks=10, size=2**24)
        pictures.append(plot_surface(inputs, trees=trees))
    tree = plot_rules(inputs) if has_pixel_rules(inputs) else plot_tree(inputs)
    target = quoted(inputs.schema.target)
    blocks: list[Block] = [f"These pictures are of {target}."] * inputs.is_one_of_several
    if model.n_trees > 1:
        return Section("The trees", [*blocks, [*pictures, tree]])
    blocks.append([tree, *pictures])
    if len(model.tree(0)["leaf_value"]) <= _MOST_LEAVES_LISTED:
        blocks.append(Folded("The tree as text", [Listing(tree_text(inputs).splitlines())]))
    return Section("The tree", blocks)
