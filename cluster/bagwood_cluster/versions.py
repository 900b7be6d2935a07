"""Checks that the scheduler and the workers have the same version of Bagwood as the driver."""

import importlib.metadata

from bagwood_cluster.errors import ClusterError

PACKAGE = "bagwood"
VERSION = importlib.metadata.version(PACKAGE)


def check_version(who: str, theirs: str | None, drivers: str) -> None:
    """Raise unless `who` has the driver's version. `theirs` is None if it lacks the package."""
    if theirs != drivers:
        has = f"has {PACKAGE} {theirs}" if theirs else f"does not have {PACKAGE}"
        raise ClusterError(
            f"{who} {has}, and this machine has {drivers}. Install {PACKAGE} {drivers} on the "
            "scheduler and on every worker, and restart them."
        )
