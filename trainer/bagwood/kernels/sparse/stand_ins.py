"""Shortens a node: a few rows stand in for all those that are zero in the features being tried.

A criterion adds up integers, so it cannot tell many rows with one code from a few rows with the
same sums. The short node is written over the start of the criterion's own lists, which are put
back when the search ends. The criterion therefore needs no code for sparse tables.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from bagwood.kernels.grow.criteria.class_counts import ClassCounts
from bagwood.kernels.grow.criteria.several import Several
from bagwood.kernels.grow.criteria.squared_error import SquaredError
from bagwood.kernels.jit import inline, subroutine
from bagwood.kernels.simd.lanes import LANES, fill
from bagwood.kernels.simd.moves import store
from bagwood.kernels.simd.span import Span, tail

_UNKNOWN, _AMOUNTS, _CLASSES = range(3)
_MEANINGS = {SquaredError.fill_histogram: _AMOUNTS, ClassCounts.fill_histogram: _CLASSES}
"""What `sums.per_row` holds, by the method that reads it. Other criteria get whole nodes."""
_OVERWRITTEN, _MOST_GROUPS = range(2)


class StandIns(NamedTuple):
    """A view of the criterion's integers for each row, and what is needed to rewrite them."""

    meaning: int
    mixed: Span
    n_mixed: Span
    """The targets that vary in the node, and their number."""
    pitch: int
    per_row: Span
    """(target, row): an amount to add up, or the place of the row's class in the histogram."""
    saved_per_row: Span
    saved_weights: Span
    n_places: int
    totals: Span
    rest: Span
    """(target, place): the weight of a class in the node, and in the rows not listed.

    With amounts, the first place has their sum.
    """
    present: Span
    """(target, place): the places of the node's classes, and then -1."""
    cursors: Span
    """Per target: the entry of `present` that the next stand-in takes its class from."""
    state: Span
    """How many rows are `_OVERWRITTEN`, and into how many groups the rest falls at most."""

    @classmethod
    def of(cls, criterion: Any) -> Self:
        one, mixed, n_mixed = criterion, np.zeros(1, np.int64), np.ones(1, np.int64)
        if isinstance(criterion, Several):
            one, mixed, n_mixed = criterion.first, criterion.mixed, criterion.n_mixed
        meaning = _MEANINGS.get(type(one).fill_histogram, _UNKNOWN)
        per_row = np.empty((len(mixed), 0), np.int32)
        if meaning != _UNKNOWN:  # The first target's list is a view of those of all.
            per_row = one.sums.per_row[None] if one is criterion else one.sums.per_row.base
        n_places = len(one.sums.buckets) if meaning == _CLASSES else 1
        n_targets, pitch = per_row.shape
        saved = np.empty_like(per_row), np.empty(pitch, np.int32)
        totals, rest, present = np.zeros((3, n_targets, n_places), np.int32)
        present[:, 0] = -1
        cursors, state = np.empty(n_targets, np.int64), np.zeros(2, np.int64)
        by_row, by_place = (pitch, per_row, *saved), (n_places, totals, rest, present)
        return cls._make([meaning, mixed, n_mixed, *by_row, *by_place, cursors, state])


@inline
def is_worth_shortening(ins: StandIns, size: int, n_listed: int, least: int) -> bool:
    """Whether `n_listed` rows and at least `least` stand-ins are fewer than the node's `size`."""
    return ins.meaning != _UNKNOWN and n_listed + least + ins.state[_MOST_GROUPS] < size


@subroutine
def save_node(ins: StandIns, weights: Span, size: int) -> None:
    """Remembers a node that the criterion has just prepared."""
    if ins.meaning == _UNKNOWN:
        return
    _copy(weights, ins.saved_weights, size + LANES)
    n_groups = 0
    for k in range(ins.n_mixed[0]):
        target = ins.mixed[k]
        per_row = tail(ins.per_row, target * ins.pitch)
        _copy(per_row, tail(ins.saved_per_row, target * ins.pitch), size + LANES)
        totals = tail(ins.totals, target * ins.n_places)
        present, count = tail(ins.present, target * ins.n_places), 0
        if ins.meaning == _AMOUNTS:
            amount = 0
            for i in range(size):
                amount += per_row[i]
            totals[0] = amount
            continue
        while present[count] >= 0:
            totals[present[count]], count = 0, count + 1
        count = 0
        for i in range(size):
            if not totals[per_row[i]]:
                present[count], count = per_row[i], count + 1
            totals[per_row[i]] += weights[i]
        present[count], n_groups = -1, n_groups + count
    ins.state[_MOST_GROUPS] = max(n_groups, 1)


@subroutine
def restore_node(ins: StandIns, weights: Span) -> None:
    """Undoes `shorten_node`."""
    count, ins.state[_OVERWRITTEN] = ins.state[_OVERWRITTEN], 0
    _copy(ins.saved_weights, weights, count)
    for k in range(ins.n_mixed[0]):
        first = ins.mixed[k] * ins.pitch
        _copy(tail(ins.saved_per_row, first), tail(ins.per_row, first), count)


@subroutine
def shorten_node(
    ins: StandIns, weights: Span, weight: int, listed: Span, n_listed: int, least: int
) -> int:
    """Writes the `listed` rows, and then `least` or more stand-ins. Returns the number of both.

    Every stand-in has some weight, so that a smallest leaf of `least` rows is still allowed.
    """
    for i in range(n_listed):
        weights[i] = ins.saved_weights[listed[i]]
        weight -= weights[i]
    for k in range(ins.n_mixed[0]):
        _list_rows(ins, ins.mixed[k], weights, listed, n_listed)
    size = n_listed
    while weight:  # Each turn adds a group of rows, which have one class in every target.
        group_weight = weight
        if ins.meaning == _CLASSES:
            for k in range(ins.n_mixed[0]):
                group_weight = min(group_weight, ins.rest[_next_class(ins, ins.mixed[k])])
        last = min(max(n_listed + least, size + 1), size + group_weight) - 1
        _repeat(weights, size, last, 1)
        weights[last] = group_weight - (last - size)
        for k in range(ins.n_mixed[0]):
            target = ins.mixed[k]
            per_row = tail(ins.per_row, target * ins.pitch)
            if ins.meaning == _AMOUNTS:
                _repeat(per_row, size, last, 0)
                per_row[last] = ins.rest[target]
                store(per_row, last + 1, fill(0))
            else:
                place = ins.present[ins.cursors[target]]
                _repeat(per_row, size, last + 1, place)
                ins.rest[target * ins.n_places + place] -= group_weight
        size, weight = last + 1, weight - group_weight
    store(weights, size, fill(0))
    ins.state[_OVERWRITTEN] = max(ins.state[_OVERWRITTEN], size + LANES)
    return size


@inline
def _list_rows(ins: StandIns, target: int, weights: Span, listed: Span, n_listed: int) -> None:
    """Writes one target's integers for the listed rows, and leaves the others' sums in `rest`."""
    first, per_row = target * ins.n_places, tail(ins.per_row, target * ins.pitch)
    saved, rest = tail(ins.saved_per_row, target * ins.pitch), tail(ins.rest, first)
    if ins.meaning == _AMOUNTS:
        amount = ins.totals[first]
        for i in range(n_listed):
            per_row[i] = saved[listed[i]]
            amount -= per_row[i]
        rest[0] = amount
        return
    ins.cursors[target] = at = first
    while ins.present[at] >= 0:
        rest[ins.present[at]] = ins.totals[first + ins.present[at]]
        at += 1
    for i in range(n_listed):
        per_row[i] = saved[listed[i]]
        rest[per_row[i]] -= weights[i]


@inline
def _next_class(ins: StandIns, target: int) -> int:
    """Moves a target's cursor to a class that has weight left, and returns its place in `rest`."""
    first = target * ins.n_places
    while not ins.rest[first + ins.present[ins.cursors[target]]]:
        ins.cursors[target] += 1
    return first + ins.present[ins.cursors[target]]


@inline
def _repeat(out: Span, first: int, end: int, value: int) -> None:
    """Fills `out[first:end]`, and up to seven entries more."""
    for i in range(first, end, LANES):
        store(out, i, fill(value))


@subroutine
def _copy(source: Span, out: Span, count: int) -> None:
    for i in range(count):
        out[i] = source[i]
