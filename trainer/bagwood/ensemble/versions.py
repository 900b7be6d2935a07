"""Versions of the growing algorithm, so that a run is never extended with other kinds of trees.

A run records the earliest version that grows its very trees. A change to the algorithm therefore
shuts out only the runs that it affects. docs/background/store.md lists the versions.
"""

from bagwood.ensemble.sampling import Sampler
from bagwood.ensemble.settings import Settings


def algorithm_version(settings: Settings, sampler: Sampler, quantised: bool) -> int:
    """`quantised` is whether some column has more distinct values than codes."""
    weighted = sampler.bootstraps_weights or settings.sampling.class_weight == "balanced_subsample"
    return 2 if weighted or quantised or settings.permutation_importance else 1
