"""Tells whether a fit is part of a parameter search, whose fits share a connection and folds.

scikit-learn does not tell an estimator that it is in a search. But a search clones the estimator
once as a template, clones the template for each fit, and drops the template when it ends.
`bagwood_cluster.series` does the sharing.
"""

import weakref
from dataclasses import dataclass
from typing import Any

IDLE_OF_A_SEARCH = 5.0
"""The least time, in seconds, to wait for another fit of a search."""
IDLE_OF_A_LOOP = 2.0
"""The same for a loop that makes no template, such as `validation_curve`."""


@dataclass(frozen=True)
class CloneHistory:
    """How an estimator came to be cloned."""

    depth: int = 0
    """The number of times that `clone` was applied to the user's own or a fitted estimator."""
    template: "weakref.ref[Any] | None" = None
    """The estimator that it was cloned from. This is None in another process."""

    def of_clone(self, estimator: object) -> "CloneHistory":
        """Return the history for a clone of `estimator`, whose own history this is."""
        fitted = hasattr(estimator, "n_features_in_")  # Then it is no template, but a result.
        return CloneHistory(1 if fitted else self.depth + 1, weakref.ref(estimator))

    def __reduce__(self) -> tuple[Any, ...]:
        return CloneHistory, (self.depth,)

    def series(self, has_client: bool) -> tuple[object, float]:
        """Return the search's template, if known, and the seconds to wait for another fit.

        The wait is 0 for a fit that stands alone. `has_client` says whether the user gave an open
        client, which costs nothing to hold on to, and not an address or a cluster to start.
        """
        if self.depth < 2:
            return None, IDLE_OF_A_LOOP if self.depth == 1 and has_client else 0
        template = self.template and self.template()
        return template, 0 if self.template and template is None else IDLE_OF_A_SEARCH
