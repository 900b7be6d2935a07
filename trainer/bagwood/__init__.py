"""Bagwood: a distributed trainer of tree ensembles.

The public names are listed in `__init__.pyi`. They load on first use, so that a worker or
`bagwood --help` imports no scikit-learn.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
