"""Every learner, by the name that a stored run knows it by."""

from dataclasses import asdict
from importlib import import_module
from typing import Any

from bagwood.errors import BagwoodError
from bagwood.learners.contract import Learner

LEARNERS = {
    "deep": ("bagwood.learners.deep.learner", "DeepTree"),
    "cart": ("bagwood.learners.cart.learner", "Cart"),
    "obstree": ("bagwood.learners.obstree.learner", "ObsTree"),
}


def learner_class(name: str) -> type[Learner]:
    if name not in LEARNERS:
        raise BagwoodError(f"This Bagwood has no learner called {name!r}; upgrade it.")
    module, attribute = LEARNERS[name]
    return getattr(import_module(module), attribute)


def learner_to_json(learner: Learner) -> dict[str, Any]:
    return {"name": learner.name, **asdict(learner)}


def learner_from_json(stored: dict[str, Any]) -> Learner:
    settings = dict(stored)
    return learner_class(settings.pop("name"))(**settings)
