"""Pictures of a model, its trees as text, and its report as a web page.

Each function takes a fitted estimator or the address of a run. The `plot_` functions return a
matplotlib `Figure`, and none of them uses pyplot. Labels are drawn as plain text, and long ones
lose their middle. A PNG or PDF has only the characters of the font DejaVu Sans.
"""

from importlib import import_module
from typing import Any

_MODULES = {
    "plot_confusion": "tasks.confusion",
    "plot_cp": "plots.curves",
    "plot_disputed": "plots.disputed",
    "plot_error_curve": "plots.curves",
    "plot_importances": "plots.importances",
    "plot_predictions": "tasks.regression",
    "plot_rules": "plots.rules",
    "plot_surface": "plots.surface",
    "plot_tree": "plots.tree",
    "tree_text": "listing",
    "write_report": "html.page",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
