"""Bagwood: a distributed trainer of tree ensembles.

The public names load on first use, so that a worker or `bagwood --help` imports no scikit-learn.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bagwood.errors import BagwoodError as BagwoodError
    from bagwood.estimators.ensembles import BaggedTreesClassifier as BaggedTreesClassifier
    from bagwood.estimators.ensembles import BaggedTreesRegressor as BaggedTreesRegressor
    from bagwood.estimators.ensembles import RandomForestClassifier as RandomForestClassifier
    from bagwood.estimators.ensembles import RandomForestRegressor as RandomForestRegressor
    from bagwood.estimators.loading import load as load
    from bagwood.estimators.single import CartClassifier as CartClassifier
    from bagwood.estimators.single import OBSTreeClassifier as OBSTreeClassifier
else:
    _HOMES = {
        "BaggedTreesClassifier": "estimators.ensembles",
        "BaggedTreesRegressor": "estimators.ensembles",
        "BagwoodError": "errors",
        "CartClassifier": "estimators.single",
        "OBSTreeClassifier": "estimators.single",
        "RandomForestClassifier": "estimators.ensembles",
        "RandomForestRegressor": "estimators.ensembles",
        "load": "estimators.loading",
    }
    __all__ = list(_HOMES)

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__():
        return sorted({*globals(), *_HOMES})
