"""Random tables that are mostly zeros, with all that makes a sparse one awkward."""

import numpy as np
from scipy import sparse

from bagwood.sparse import SparseRows


def mostly_zeros(seed, n_rows, n_columns, share=0.03, missing=True):
    """Columns run from empty to full. They hold ones, counts, or reals of either sign."""
    rng = np.random.default_rng(seed)
    shape = n_rows, n_columns
    kinds = [np.ones(shape), rng.integers(-2, 4, shape), rng.normal(size=shape), -rng.random(shape)]
    X = np.choose(rng.integers(0, len(kinds), n_columns), kinds)
    if missing:
        X[(rng.random(shape) < 0.2) & (rng.random(n_columns) < 0.3)] = np.nan
    shares = rng.choice([0, share / 4, share, 0.5, 1], n_columns, p=[0.05, 0.3, 0.6, 0.03, 0.02])
    return np.where(rng.random(shape) < shares, X, 0)


def targets_for(X, n_classes, seed=0):
    """A weak signal, since noise makes the deepest trees."""
    rng = np.random.default_rng(seed)
    signal = np.nan_to_num(X, nan=1) @ rng.normal(size=X.shape[1]) + rng.normal(size=len(X))
    return np.floor(signal).astype(np.int32) % n_classes if n_classes else np.abs(signal)


def rows_of(X):
    return SparseRows.of(sparse.csr_array(X))
