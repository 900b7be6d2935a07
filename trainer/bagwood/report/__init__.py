"""Plots and HTML. Reads runs, never trains.

Each function takes a fitted estimator or the address of a run. docs/reports.md describes them.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "plot_confusion": "plots.confusion",
    "plot_cp": "plots.curves",
    "plot_disputed": "plots.disputed",
    "plot_error_curve": "plots.curves",
    "plot_importances": "plots.importances",
    "plot_predictions": "plots.predictions",
    "plot_rules": "plots.rules",
    "plot_surface": "plots.surface",
    "plot_tree": "plots.tree",
    "tree_text": "listing",
    "write_report": "html.page",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
