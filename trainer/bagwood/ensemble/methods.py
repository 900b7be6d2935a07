"""The named methods, and the settings that each stands for."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from bagwood.ensemble.sampling import Sampling
from bagwood.ensemble.settings import Settings
from bagwood.errors import BagwoodError
from bagwood.learners.registry import learner_class


@dataclass(frozen=True)
class Method:
    learner: str
    trees: int
    """By default. A method of one tree grows it on all the rows."""
    classification: Mapping[str, Any] = field(default_factory=dict)
    regression: Mapping[str, Any] = field(default_factory=dict)


METHODS = {
    "bagging": Method(
        "deep",
        100,
        {"criterion": "entropy", "min_samples_split": 3},
        {"criterion": "squared_error", "min_samples_split": 3},
    ),
    "forest": Method(
        "deep",
        100,
        {"criterion": "gini", "max_features": "sqrt"},
        {"criterion": "squared_error", "max_features": 1 / 3},
    ),
    "cart": Method("cart", 1),
    "obstree": Method("obstree", 1),
}


def settings_for(method: str, n_classes: int, trees: int, **options: Any) -> Settings:
    """`options` are fields of `Settings`, of `Sampling` or of the learner. None is the default."""
    given = {name: value for name, value in options.items() if value is not None}
    preset = METHODS[method]
    learner = learner_class(preset.learner)
    if not n_classes and not learner.regresses:
        raise BagwoodError(
            f"The method {method} needs classes; use bagging or forest, or --task classification."
        )

    def take(kind: Any) -> dict[str, Any]:
        return {f.name: given.pop(f.name) for f in fields(kind) if f.name in given}

    alone = trees == preset.trees == 1
    sampling = Sampling(**{"bootstrap": not alone, **take(Sampling)})
    # A learner with a costly search has cheaper defaults for when many trees vote.
    make = getattr(learner, "for_bagging", learner) if sampling.bootstrap else learner
    usual = preset.classification if n_classes else preset.regression
    tree_options, rest = {**usual, **take(learner)}, take(Settings)
    if given:
        flag = next(iter(given)).replace("_", "-")
        raise BagwoodError(f"--{flag} does not apply to the method {method}.")
    tree = make(**tree_options)
    # A vote hides how mixed its leaf was, which matters for a lone tree or one that stops early.
    soft = n_classes and (alone or tree.stops_before(make(**usual)))
    rest = {"oob": sampling.leaves_rows_out, "voting": "soft" if soft else "majority", **rest}
    return Settings(method, tree, sampling, **rest)
