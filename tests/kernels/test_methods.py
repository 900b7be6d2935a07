"""The methods through which the builder and the splitter reach a criterion."""

from pkgutil import resolve_name
from typing import NamedTuple

import numba
import numpy as np
import pytest

from bagwood.kernels.grow import criteria
from bagwood.kernels.grow.criterion import Criterion
from bagwood.kernels.jit import method
from bagwood.kernels.simd.span import spans


@pytest.mark.parametrize(
    "path", sorted({path for paths in criteria.CRITERIA.values() for path in paths.values()})
)
def test_a_listed_criterion_has_every_method(path):
    criterion = resolve_name(f"{criteria.__name__}.{path}")
    wanted = {name for name in vars(Criterion) if not name.startswith("_")}
    assert "gains" in wanted
    assert wanted <= set(dir(criterion))


class First(NamedTuple):
    values: np.ndarray

    @method
    def pick_one(self):
        return self.values[0]

    @method
    def picked_times(self, factor):
        return factor * self.pick_one()


class Last(First):
    @method
    def pick_one(self):
        return self.values[len(self.values) - 1]


def test_compiled_code_calls_the_method_of_the_subclass():
    call = numba.njit(lambda owner: spans(owner).picked_times(10))
    assert [call(kind(np.arange(1, 4))) for kind in (First, Last)] == [10, 30]


def test_other_named_tuples_keep_fields_of_our_methods_names():
    class Theirs(NamedTuple):
        pick_one: int

    assert numba.njit(lambda theirs: theirs.pick_one)(Theirs(7)) == 7
