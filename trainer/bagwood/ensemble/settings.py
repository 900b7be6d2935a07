"""Everything but the data that decides what tree `i` is, and how the trees vote."""

import json
from dataclasses import MISSING, asdict, dataclass, fields, is_dataclass
from typing import Any

import numpy as np

from bagwood.ensemble.images import ImageLayer
from bagwood.ensemble.sampling import Sampling
from bagwood.errors import BagwoodError
from bagwood.kernels.rng import derive_seed
from bagwood.learners.contract import Learner
from bagwood.learners.registry import learner_from_json, learner_to_json

_PURPOSES = ("sample", "grow", "permute", "copies")


@dataclass(frozen=True)
class Settings:
    method: str
    """What the user called it. The other fields decide the trees."""
    learner: Learner
    sampling: Sampling = Sampling()  # noqa: RUF009
    seed: int = 0
    voting: str = "majority"
    oob: bool = True
    permutation_importance: bool = False
    image: ImageLayer | None = None

    def __post_init__(self) -> None:
        if self.voting not in ("majority", "soft"):
            raise BagwoodError(f"voting is 'majority' or 'soft', not {self.voting!r}.")
        if not 0 <= self.seed < 2**63:
            raise BagwoodError(f"The seed is a whole number from 0 to 2**63 - 1, not {self.seed}.")
        if (self.oob or self.permutation_importance) and not self.sampling.leaves_rows_out:
            raise BagwoodError(
                "Out of bag scores and permutation importance need rows that a tree has not "
                "seen: use the bootstrap, or max_samples."
            )

    @property
    def soft(self) -> bool:
        return self.voting == "soft"

    def seed_for(self, purpose: str, tree: int = 0) -> np.uint64:
        return derive_seed(self.seed, _PURPOSES.index(purpose), tree)

    def to_json(self) -> dict[str, Any]:
        return json.loads(_as_json({**asdict(self), "learner": learner_to_json(self.learner)}))

    def changed(self) -> dict[str, Any]:
        """Those that differ from their defaults, so that a new setting leaves runs as they were."""
        return {**_changed(self), "learner_name": self.learner.name}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Settings":
        parts = {
            "learner": learner_from_json(stored["learner"]),
            "sampling": Sampling(**stored["sampling"]),
            "image": stored["image"] and ImageLayer(**stored["image"]),
        }
        return cls(**{**stored, **parts})


def _as_json(value: Any) -> str:
    return json.dumps(value, default=np.generic.item)  # Parameter grids hand out NumPy scalars.


def _changed(settings: Any) -> dict[str, Any]:
    changed: dict[str, Any] = {}
    for field in fields(settings):
        value = getattr(settings, field.name)
        if is_dataclass(value):
            changed[field.name] = _changed(value)
        elif field.default is MISSING or _as_json(value) != _as_json(field.default):
            changed[field.name] = _as_json(value)
    return changed
