"""The trees of an ensemble. Each is an ensemble of one that acts as a tree of scikit-learn does."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from bagwood.estimators.fitted import Fitted, derived_model
from bagwood.estimators.trees.nodes import NodeArrays, has_nodes
from bagwood.trees import Tree

_ONE_TREE_ON_ALL_ROWS = {
    "n_estimators": 1,
    "bootstrap": False,
    "max_samples": None,
    "sampling": "plain",
    "oob_score": False,
    "permutation_importance": False,
    "warm_start": False,
    "store": None,
}


class Member:
    """Goes before the class of an ensemble, in the class of its members."""

    _ensemble: ClassVar[Any]
    model_: Any
    # NumPy would unpack a sequence that holds itself for ever.
    __len__ = __getitem__ = __iter__ = None

    def apply(self, X: Any) -> NDArray[np.intp]:
        """The number of the node that each row ends in."""
        return self._ensemble.apply(self, X)[:, 0]

    def decision_path(self, X: Any) -> csr_matrix:
        """Which nodes each row passes through, as (row, node)."""
        return self._ensemble.decision_path(self, X)[0]

    def get_depth(self) -> int:
        """The most splits from the root to a leaf."""
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        """The number of leaves."""
        return len(self.model_.tree(0)["leaf_weight"])

    @property
    def tree_(self) -> NodeArrays:
        """The nodes, as arrays."""
        if not has_nodes(model := self.model_):
            raise AttributeError("An OBSTree is a chain of rules, and has no tree_.")
        kept = vars(self).get("_nodes")
        if kept is None or kept[0] is not model:  # Users index its arrays in loops.
            kept = vars(self)["_nodes"] = model, NodeArrays(self)
        return kept[1]

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle names only the public class, whose `__setstate__` makes it a member again."""
        state = self._ensemble.__getstate__(self) | {"_is_member": True}
        state.pop("_nodes", None)
        return self._ensemble, (), state


def make_member(ensemble: Any) -> None:
    ensemble.__class__ = _member_class(ensemble.__class__)


@cache
def _member_class(ensemble: Any) -> Any:
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    if issubclass(ensemble, Member):
        return ensemble
    names = {"_ensemble": ensemble, "__module__": __name__, "__doc__": ensemble.__doc__}
    made = type(ensemble)(f"{ensemble.__name__}Tree", (Member, ensemble), names)
    # scikit-learn's `plot_tree` and `export_text` need only `tree_`, but they check the class.
    is_classifier = ensemble._task == "classification"
    return (DecisionTreeClassifier if is_classifier else DecisionTreeRegressor).register(made)


def unfitted_member(ensemble: Any, random_state: Any) -> Any:
    make_member(member := ensemble.__sklearn_clone__())
    changes = _ONE_TREE_ON_ALL_ROWS | {"random_state": random_state}
    vars(member).update({name: new for name, new in changes.items() if name in member._declared})
    return member


class Members(Sequence[Any]):
    """They are made on demand, since a forest need not fit in memory."""

    def __init__(self, ensemble: Any) -> None:
        self._model, self._unfitted = ensemble.model_, ensemble.estimator_

    def __len__(self) -> int:
        return self._model.n_trees

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        if isinstance(chosen, range):
            return [self[each] for each in chosen]
        return self._member(chosen, self._model.tree(chosen))

    def __iter__(self) -> Iterator[Any]:
        trees = (tree for block in self._model.blocks() for tree in block)
        return (self._member(*each) for each in enumerate(trees))

    def __repr__(self) -> str:
        return f"<{len(self):,} of {type(self._unfitted).__name__}>"

    def _member(self, index: int, tree: Tree) -> Any:
        model = derived_model(self._model, [tree], {"tree": str(index)})
        return self._unfitted.__sklearn_clone__()._adopt(Fitted(model))
