"""Everything but the data that decides what tree `i` is, and how the trees vote.

This module imports no NumPy, so that the command can list these parameters quickly.
"""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from dataclasses import MISSING, asdict, dataclass, fields, is_dataclass
from typing import TYPE_CHECKING, Any

from bagwood.errors import BagwoodError
from bagwood.learners.base import Learner
from bagwood.learners.registry import learner_class
from bagwood.parameters import FLAG, Allowed, CheckedParameters, one_of, parameter, share, whole

if TYPE_CHECKING:
    from bagwood.ensemble.images import ImageTransform


def _as_numbers(weights: Any) -> Any:
    by_label = isinstance(weights, Mapping) or any(isinstance(each, Mapping) for each in weights)
    return weights if by_label else tuple(map(float, weights))


# The estimators turn dicts by label into a weight for each class, in the order of the schema's.
_BY_CLASS = Allowed(
    "a dict of weights by label (in a list, for several targets)",
    lambda weights: isinstance(weights, Mapping | tuple | list),
    _as_numbers,
)


@dataclass(frozen=True)
class Sampling(CheckedParameters):
    """Which rows each tree learns from."""

    bootstrap: bool = parameter(True, "Whether rows are drawn with replacement.", FLAG)
    max_samples: int | float | None = parameter(
        None,
        "How many rows, or groups of rows, each tree draws. Unless given, as many as there are.",
        whole(),
        share("above 0", math.isfinite),
    )
    strategy: str = parameter(
        "plain",
        "stratified keeps the classes' shares in each sample. balanced draws as many of each "
        "class as the rarest has.",
        one_of("plain", "stratified", "balanced"),
        name="sampling",
        needs_classes=True,
    )
    class_weight: str | tuple[float, ...] | None = parameter(
        None,
        "balanced makes all classes weigh the same in the table, and balanced_subsample in each "
        "tree's sample.",
        one_of("balanced", "balanced_subsample"),
        _BY_CLASS,
        needs_classes=True,
    )

    @property
    def leaves_rows_out(self) -> bool:
        return self.bootstrap or self.max_samples is not None or self.strategy == "balanced"


@dataclass(frozen=True)
class ImageSettings(CheckedParameters):
    """The rows are grey images of this size."""

    height: int
    width: int
    shape_features: bool = parameter(
        True, "Whether trees see features of an image's local shape, in place of its pixels.", FLAG
    )
    copies: int | None = parameter(
        None,
        "How many distorted copies of each image to learn from. Unless given, up to 31.",
        whole(0),
        name="image_copies",
        option="copies",
    )


@dataclass(frozen=True)
class Settings(CheckedParameters):
    method: str
    """What the user called it. The other fields decide the trees."""
    learner: Learner
    sampling: Sampling = Sampling()
    seed: int = parameter(0, "Decides every random draw.", whole(0))
    voting: str = parameter(
        "majority",
        "soft averages the leaves' probabilities, and majority gives each tree one vote.",
        one_of("majority", "soft"),
        needs_classes=True,
    )
    oob: bool = parameter(
        True,
        "Whether to score each row by the trees that did not draw it.",
        FLAG,
        Allowed("a scoring function of (y_true, y_pred)", callable, bool),
        name="oob_score",
        option="oob",
    )
    permutation_importance: bool = parameter(
        False, "Whether to measure each column by shuffling it among out-of-bag rows.", FLAG
    )
    image: ImageTransform | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.oob or self.permutation_importance) and not self.sampling.leaves_rows_out:
            raise BagwoodError(
                # It begins as scikit-learn's does, so that code which looks for that finds it.
                "Out of bag estimation only available if bootstrap=True, or with max_samples. "
                "Those scores and permutation importance need rows that a tree has not seen."
            )

    def with_copies(self, n_rows: int) -> int:
        """How many rows these become, once any images have their distorted copies."""
        return int(n_rows * (self.image.rows_per_image if self.image else 1))

    def to_json(self) -> dict[str, Any]:
        learner = {"name": self.learner.name, **asdict(self.learner)}
        return json.loads(json.dumps({**asdict(self), "learner": learner}))

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Settings:
        from bagwood.ensemble.images import ImageTransform

        learner = dict(stored["learner"])
        parts: dict[str, Any] = {
            "learner": learner_class(learner.pop("name"))(**learner),
            "sampling": Sampling(**stored["sampling"]),
            "image": stored["image"] and ImageTransform(**stored["image"]),
        }
        return cls(**stored | parts)

    def changed(self) -> dict[str, Any]:
        """Those that differ from their defaults, so that a new setting leaves runs as they were."""
        return {**_changed(self), "learner_name": self.learner.name}


def _changed(settings: Any) -> dict[str, Any]:
    changed: dict[str, Any] = {}
    for field in fields(settings):
        value = getattr(settings, field.name)
        if is_dataclass(value):
            changed[field.name] = _changed(value)
        elif field.default is MISSING or json.dumps(value) != json.dumps(field.default):
            changed[field.name] = json.dumps(value)
    return changed
