"""The named methods, and the settings that each stands for."""

from dataclasses import dataclass, field, fields
from typing import Any

from bagwood.ensemble.settings import Sampling, Settings
from bagwood.errors import BagwoodError
from bagwood.learners.base import Learner
from bagwood.learners.registry import LEARNERS


@dataclass(frozen=True)
class Method:
    learner: type[Learner]
    trees: int | None
    """The default number, or None if the method decides it. One tree is grown on all the rows."""
    defaults: dict[str, dict[str, Any]] = field(default_factory=dict)
    """For each task, the learner's parameters that differ from its own defaults."""
    bootstrap: bool = True
    """Whether several trees are by default grown on bootstrap samples."""


METHODS = {
    "auto": Method(LEARNERS["auto"], None),
    "bagging": Method(
        LEARNERS["deep"],
        100,
        {
            "classification": {"criterion": "entropy", "min_samples_split": 3},
            "regression": {"criterion": "squared_error", "min_samples_split": 3},
        },
    ),
    "forest": Method(
        LEARNERS["deep"],
        100,
        {
            "classification": {"max_features": "sqrt"},
            "regression": {"criterion": "squared_error", "max_features": 1 / 3},
        },
    ),
    "extra": Method(
        LEARNERS["deep"],
        100,
        {
            "classification": {"splitter": "random", "max_features": "sqrt"},
            "regression": {"splitter": "random", "criterion": "squared_error", "max_features": 1.0},
        },
        bootstrap=False,
    ),
    "cart": Method(LEARNERS["cart"], 1),
    "obstree": Method(LEARNERS["obstree"], 1),
}


def settings_for(method: str, task: str, trees: int | None, **options: Any) -> Settings:
    """The command's settings. `options` are fields of `Settings`, `Sampling` or the learner."""
    given = {name: value for name, value in options.items() if value is not None}
    preset = METHODS[method]
    if task not in preset.learner.tasks:
        raise BagwoodError(
            f"The method {method} needs classes; use bagging or forest, or --task classification."
        )

    if preset.learner.adds_scores:
        return _automatic(method, task, given | ({} if trees is None else {"trees": trees}))

    def take(kind: Any) -> dict[str, Any]:
        return {f.name: given.pop(f.name) for f in fields(kind) if f.name in given}

    alone = trees == preset.trees == 1
    sampling = Sampling(**{"bootstrap": preset.bootstrap and not alone, **take(Sampling)})
    usual = preset.defaults.get(task, {})
    tree_options, rest = usual | take(preset.learner), take(Settings)
    if given:
        flag = next(iter(given)).replace("_", "-")
        raise BagwoodError(f"--{flag} does not apply to the method {method}.")
    make = preset.learner.for_bagging if sampling.bootstrap else preset.learner
    tree = make(**tree_options)
    # A vote hides how mixed its leaf was, which matters for a lone tree or one that stops early.
    soft = task == "classification" and (alone or tree.stops_before(make(**usual)))
    rest = {"oob": sampling.leaves_rows_out, "voting": "soft" if soft else "majority", **rest}
    return Settings(method, tree, sampling, **rest)


def _automatic(method: str, task: str, given: dict[str, Any]) -> Settings:
    sampling, seed = Sampling(class_weight=given.pop("class_weight", None)), given.pop("seed", 0)
    if given:
        flag = next(iter(given)).replace("_", "-")
        raise BagwoodError(
            f"--{flag} does not apply to the method {method}, which chooses its own settings."
        )
    voting = "soft" if task == "classification" else "majority"
    return Settings(method, METHODS[method].learner(), sampling, seed, voting)
