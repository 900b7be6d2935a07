"""Every learner, by the name that a stored run knows it by."""

from bagwood.errors import BagwoodError
from bagwood.learners.auto.learner import AutoTrees
from bagwood.learners.base import Learner
from bagwood.learners.cart.learner import Cart
from bagwood.learners.deep.learner import DeepTree
from bagwood.learners.obstree.learner import ObsTree

LEARNERS: dict[str, type[Learner]] = {
    each.name: each for each in (DeepTree, Cart, ObsTree, AutoTrees)
}


def learner_class(name: str) -> type[Learner]:
    if name not in LEARNERS:
        raise BagwoodError(f"This Bagwood has no learner called {name!r}; upgrade it.")
    return LEARNERS[name]
