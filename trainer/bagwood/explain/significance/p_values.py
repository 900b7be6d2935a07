"""From importances to p-values, and their adjustment for the number of columns."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from bagwood.explain.significance.shadows import CONSTANT, Indices

Floats = NDArray[np.float64]

_LEAST_NULLS = 40
_MOST_TAIL, _LEAST_TAIL = 250, 10
_CAUTION = 2
"""A tail may grow heavier beyond what was seen."""
_BENDS = np.geomspace(0.01, 1, 30)[:, None]
"""Shapes of a generalised Pareto tail, from nearly exponential to a power law."""


def janitza(importances: Floats, kinds: Indices, decoys: Indices) -> Floats | None:
    """A useless column is as likely below zero as above, so those below show what chance does.

    `importances` are the columns' and then the decoys'. It is None if too few are below zero.
    """
    real, false = np.split(importances, [len(kinds)])
    p_values = np.ones(len(kinds))
    for kind, members in _by_kind(kinds):
        own, decoyed = real[members], false[kinds[decoys] == kind]
        sizes = np.abs(np.concatenate([own[own < 0], decoyed]))
        null = np.concatenate([sizes, -sizes, own[own == 0]])
        if len(null) < min(_LEAST_NULLS, len(own)):
            return None
        p_values[members] = chance_of_reaching(own, null)
    return p_values


def altmann(importances: Floats, shuffled: Floats, kinds: Indices) -> Floats:
    """`shuffled` is (shuffle, column): the importances when the target means nothing.

    A column that beats all its own is measured against those of its whole kind, each in units of
    its own spread. Otherwise no p-value could be under one in the number of shuffles.
    """
    n_shuffles = len(shuffled)
    beaten_by = (shuffled >= importances).sum(axis=0)
    p_values = (1 + beaten_by) / (1 + n_shuffles)
    for _, members in _by_kind(kinds):
        squares = np.square(shuffled[:, members])
        if not squares.any():
            continue
        # The kind's mean counts as one more shuffle, for columns that trees seldom choose.
        total = squares.sum(axis=0) + squares.mean()
        null = shuffled[:, members] / np.sqrt((total - squares) / n_shuffles)
        scaled = importances[members] / np.sqrt(total / (n_shuffles + 1))
        pooled = np.where(beaten_by[members], 1, chance_of_reaching(scaled, null.ravel()))
        p_values[members] = np.minimum(p_values[members], pooled)
    return p_values


def _by_kind(kinds: Indices) -> Iterator[tuple[int, Indices]]:
    for kind in np.unique(kinds[kinds != CONSTANT]):
        yield kind, np.flatnonzero(kinds == kind)


def chance_of_reaching(values: Floats, null: Floats) -> Floats:
    """The chance that one more draw like those in `null` is at least each value."""
    null = np.sort(null)
    reached = len(null) - np.searchsorted(null, values)
    chances = (1 + reached) / (1 + len(null))
    size = min(_MOST_TAIL, int(np.count_nonzero(null > 0)) // 2)
    if size >= _LEAST_TAIL and null[-1] > (start := null[-size - 1]):
        excesses = values[reached == 0] / start - 1, null[-size:] / start - 1
        beyond = _pareto_tail(*excesses) * size / len(null)
        chances[reached == 0] = np.minimum(chances[reached == 0], _CAUTION * beyond)
    return chances


def _pareto_tail(values: Floats, tail: Floats) -> Floats:
    """The chance of exceeding each value, by a generalised Pareto distribution fitted to `tail`.

    It is averaged over all the fits, by their likelihood. The best fit alone would be too sure.
    """
    size = len(tail)
    # For the right bend, log(1 + bend * x) is exponential, and its mean can be integrated out.
    totals = np.log1p(_BENDS * tail).sum(axis=1, keepdims=True)
    fits = size * np.log(_BENDS / totals) - totals
    weights = np.exp(fits - fits.max())
    chances = (1 + np.log1p(_BENDS * values) / totals) ** -size
    return (weights * chances).sum(axis=0) / weights.sum()


def benjamini_hochberg(p_values: Floats) -> Floats:
    """Of the columns under some level, at most that share are expected to be false."""
    order, adjusted = np.argsort(-p_values), np.empty(len(p_values))
    ranks = np.arange(len(order), 0, -1)
    adjusted[order] = np.minimum.accumulate(p_values[order] * len(order) / ranks)
    return adjusted.clip(0, 1)


def holm(p_values: Floats) -> Floats:
    """The chance that any column under some level is false is at most that level."""
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return adjusted.clip(0, 1)
