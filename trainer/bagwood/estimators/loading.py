"""Opens a stored run as a fitted estimator."""

from typing import Any

from bagwood.engine.driver import Address
from bagwood.estimators import ensembles
from bagwood.estimators.base import TreeEstimator
from bagwood.estimators.fitted import Fitted, whole_if_small
from bagwood.estimators.single import CartClassifier, OBSTreeClassifier
from bagwood.predict.model import Model
from bagwood.store.stored import open_run

_SINGLE_TREES = {kind._method: kind for kind in (CartClassifier, OBSTreeClassifier)}
_ENSEMBLES = {
    (kind._method, kind._task): kind
    for kind in vars(ensembles).values()
    if isinstance(kind, type) and "_declared" in vars(kind) and issubclass(kind, ensembles.Ensemble)
}


def load(path: Address, n_estimators: int | None = None) -> Any:
    """Open what an estimator's `save`, or `bagwood train`, wrote.

    A small model is read whole. A huge one stays in its store, and is read as it is needed.

    Parameters
    ----------
    path : str or path-like
        A folder, or an s3:// address.
    n_estimators : int, optional
        Use only the first trees.

    Returns
    -------
    estimator
        Fitted, and with the parameters that would grow the same model again.
    """
    if n_estimators is not None:
        counted = ensembles.RandomForestClassifier._declared["n_estimators"]
        n_estimators = counted.checked(n_estimators)
    model = whole_if_small(Model(open_run(path), n_estimators))
    return _unfitted(model)._adopt(Fitted(model))


def _unfitted(model: Model) -> TreeEstimator:
    schema, settings = model.manifest.schema, model.manifest.settings
    sampling, learner, image = settings.sampling, settings.learner.parameters(), settings.image
    given = settings.parameters() | sampling.parameters()
    given |= {"random_state": settings.seed, "n_estimators": model.n_trees}
    if isinstance(sampling.class_weight, tuple):
        given["class_weight"] = dict(
            zip(schema.labels.tolist(), sampling.class_weight, strict=True)
        )
    if image:
        given |= {"image_shape": (image.height, image.width), **image.parameters()}
    single = _SINGLE_TREES.get(settings.method)
    kind: type[TreeEstimator]
    if single and model.n_trees == 1 and not sampling.leaves_rows_out and not image:
        kind, given = single, given | learner
    elif single:
        kind, given = ensembles.BaggedTreesClassifier, given | {"estimator": single(**learner)}
    else:
        kind, given = _ENSEMBLES[settings.method, schema.task], given | learner
    return kind(**{name: value for name, value in given.items() if name in kind._declared})
