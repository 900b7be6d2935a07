"""Sphinx's settings for `make docs`. Neither the build nor the pages use the network."""

from importlib.metadata import version as installed_version

from bagwood.cli.options import GroupedCommand

project = "Bagwood"
release = installed_version("bagwood")

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx_click"]
myst_heading_anchors = 3
default_role = "code"
highlight_language = "text"
smartquotes = False  # They would turn the two hyphens of an option into a dash.

autodoc_default_options = {
    "members": True,
    "inherited-members": "BaseEstimator",
    # Every parameter of the type "estimator" would link to the forests' attribute of that name.
    "exclude-members": "estimator, get_metadata_routing, set_fit_request, set_score_request",
}
autodoc_typehints = "none"
autodoc_member_order = "groupwise"
napoleon_google_docstring = False
napoleon_use_ivar = True
napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"

pygments_style = "friendly"
html_theme = "furo"
html_title = "Bagwood"
html_show_copyright = False
html_copy_source = False


def title_groups_of_options(app, context, lines):
    """Puts the titles of `bagwood train --help` above the same options in the reference."""
    starts = [at for at, line in enumerate(lines) if line.startswith(".. option::")]
    options = [each for each in context.command.params if each.param_type_name == "option"]
    titles = [getattr(option, "title", "Output") for option in options]
    if isinstance(context.command, GroupedCommand):
        for at, title, before in reversed(list(zip(starts, titles, [None, *titles], strict=False))):
            if title != before:
                lines[at:at] = [f".. rubric:: {title}", ""]


def setup(app):
    app.connect("sphinx-click-process-options", title_groups_of_options)
