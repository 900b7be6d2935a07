"""Opens a stored run, or a pickle, as an estimator."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from bagwood.engine.driver import Address
from bagwood.errors import BagwoodError
from bagwood.estimators import automatic, ensembles
from bagwood.estimators.base import TreeEstimator
from bagwood.estimators.fitted import Fitted, whole_if_small
from bagwood.estimators.pickles.reading import read_pickle
from bagwood.estimators.single import CartClassifier, OBSTreeClassifier
from bagwood.parameters import whole
from bagwood.predict.model import Model
from bagwood.store.run import MemoryRun
from bagwood.store.stored import open_run

_SINGLE_TREES = {kind._method: kind for kind in (CartClassifier, OBSTreeClassifier)}
_ENSEMBLES = {
    (kind._method, kind._task): kind
    for kind in (vars(ensembles) | vars(automatic)).values()
    if isinstance(kind, type) and issubclass(kind, TreeEstimator) and "_declared" in vars(kind)
}


def load(path: Address, n_estimators: int | None = None, *, trusted: bool = False) -> Any:
    """Open what an estimator's `save` or `bagwood train` wrote, or a pickle of an estimator.

    A small model is read whole. A huge one stays in its store, and is read as it is needed.
    A pickle or joblib file may come from any release, and no code in it is run.

    Parameters
    ----------
    path : str or path-like
        A run's folder or s3:// address, or a pickle or joblib file on this machine.
    n_estimators : int, optional
        Use only the first trees.
    trusted : bool, default=False
        Let a pickle hold anything, such as a pipeline, a search or a function of your own. The
        file can then run any code, as it can with `pickle.load`.

    Returns
    -------
    estimator
        From a run, it has the parameters that would grow the same model again. From a pickle, it
        is the object that was pickled.
    """
    if n_estimators is not None:
        counted = ensembles.RandomForestClassifier._declared["n_estimators"]
        n_estimators = replace(counted, allowed=(whole(),)).checked(n_estimators)
    if os.path.isfile(file := os.path.expanduser(path)):
        found = read_pickle(Path(file), trusted)
        return _first_trees(found, n_estimators) if n_estimators else found
    model = whole_if_small(Model(open_run(path), n_estimators))
    return _unfitted(model)._adopt(Fitted(model))


def _first_trees(estimator: Any, n_trees: int) -> TreeEstimator:
    if not isinstance(estimator, TreeEstimator) or not hasattr(estimator, "_fitted"):
        raise BagwoodError("n_estimators needs a file that holds just a fitted Bagwood estimator.")
    if n_trees == estimator.model_.n_trees:
        return estimator
    model = Model(run := estimator.model_.run, n_trees)
    estimator._fitted = Fitted(Model(MemoryRun.copy_of(run, n_trees)) if run.in_memory else model)
    # A scoring function's result was for all the trees, so the usual score takes its place.
    return estimator.set_params(n_estimators=n_trees, oob_score=model.manifest.settings.oob)


def _unfitted(model: Model) -> TreeEstimator:
    schema, settings = model.manifest.schema, model.manifest.settings
    sampling, learner, image = settings.sampling, settings.learner.parameters(), settings.image
    given = settings.parameters() | sampling.parameters()
    given |= {"random_state": settings.seed, "n_estimators": model.n_trees}
    if isinstance(sampling.class_weight, tuple):
        weights = iter(sampling.class_weight)
        dicts = [{c: next(weights) for c in each.labels.tolist()} for each in schema.per_target]
        given["class_weight"] = dicts if schema.targets else dicts[0]
    if image:
        given |= {"image_shape": (image.height, image.width), **image.parameters()}
    single = _SINGLE_TREES.get(settings.method)
    kind: type[TreeEstimator]
    if single and model.n_trees == 1 and not sampling.leaves_rows_out and not image:
        kind, given = single, given | learner
    elif single:
        kind, given = ensembles.BaggedTreesClassifier, given | {"estimator": single(**learner)}
    else:
        kind, given = _ENSEMBLES[settings.method, schema.family], given | learner
    return kind(**{name: value for name, value in given.items() if name in kind._declared})
