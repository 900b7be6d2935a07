"""Pictures of a model, its trees as text, and its report as a web page.

Each function takes a fitted estimator or the address of a run. The `plot_` functions return a
matplotlib `Figure`, and none of them uses pyplot. Labels are drawn as plain text, and long ones
lose their middle. A PNG or PDF has only the characters of the font DejaVu Sans.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
