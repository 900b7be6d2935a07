"""A stored run as a fitted estimator."""

from dataclasses import asdict
from typing import Any

from bagwood.engine.driver import Address
from bagwood.estimators import ensembles, inputs
from bagwood.estimators.base import TreeEstimator
from bagwood.estimators.fitted import Fitted, whole_if_small
from bagwood.estimators.single import CartClassifier, OBSTreeClassifier, SingleTree
from bagwood.predict.model import Model
from bagwood.store.stored import open_run

_SINGLE: dict[str, type[SingleTree]] = {"cart": CartClassifier, "obstree": OBSTreeClassifier}


def load(path: Address, n_estimators: int | None = None) -> Any:
    """Opens what `save` or `bagwood train` wrote, or only its first `n_estimators` trees.

    A small model is read whole. A huge one stays in its store, and is read as it is needed.
    """
    if n_estimators is not None:
        n_estimators = inputs.whole_number("n_estimators", n_estimators)
    model = whole_if_small(Model(open_run(path), n_estimators))
    return _unfitted(model)._adopt(Fitted(model))


def _unfitted(model: Model) -> TreeEstimator:
    """With the parameters that would grow this model again."""
    schema, settings = model.manifest.schema, model.manifest.settings
    sampling, learner, image = settings.sampling, settings.learner, settings.image
    given: dict[str, Any] = {"random_state": settings.seed}
    if schema.n_classes:
        weights: Any = sampling.class_weight
        if isinstance(weights, tuple):
            weights = dict(zip(schema.labels.tolist(), weights, strict=True))
        given |= {"class_weight": weights, "voting": settings.voting}
    single = _SINGLE.get(learner.name)
    if single and model.n_trees == 1 and not sampling.leaves_rows_out and not image:
        return single.of_learner(learner, **given)

    given |= {"estimator": single.of_learner(learner)} if single else asdict(learner)
    given |= {
        "n_estimators": model.n_trees,
        "bootstrap": sampling.bootstrap,
        "max_samples": sampling.max_samples,
        "oob_score": settings.oob,
        "permutation_importance": settings.permutation_importance,
    }
    if image:
        given |= {
            "image_shape": (image.height, image.width),
            "image_copies": image.copies,
            "shape_features": image.shape_features,
        }
    forest = settings.method == "forest"
    if not schema.n_classes:
        return (ensembles.RandomForestRegressor if forest else ensembles.BaggedTreesRegressor)(
            **given
        )
    kind = ensembles.RandomForestClassifier if forest else ensembles.BaggedTreesClassifier
    return kind(sampling=sampling.strategy, **given)
