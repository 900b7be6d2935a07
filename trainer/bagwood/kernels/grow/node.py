"""The rows of a sample, and of the node that is being grown.

A search adds up weights as integers, because integer sums are exact in any order. Real weights are
rounded afresh in each node, to 29 bits of its total, so precision follows the node, not the table.
"""

import math
from typing import NamedTuple

import numpy as np

from bagwood.kernels.jit import inline, inline_once, kernel, subroutine
from bagwood.kernels.simd.lanes import LANES, count_from, fill, total, where
from bagwood.kernels.simd.moves import aligned_zeros, load, store
from bagwood.kernels.simd.span import Span, spans, tail
from bagwood.kernels.simd.steps import lane_starts

FULL_SCALE = 2.0**29
"""What the integers of one node may add up to."""
LARGEST = 1e100
"""The limit on weights and targets, so that a weight times a squared target stays finite."""


class SampleRows(NamedTuple):
    """The rows that a tree is grown on. Each node owns one run of `ids` and `counts`."""

    size: int
    ids: Span
    """The rows' numbers in the table. They ascend within a node."""
    counts: Span
    """How often each row was drawn or, if there are `real_weights`, its place in those."""
    real_weights: Span
    """Empty if the counts are the weights."""
    weights: Span
    """Room for `NodeRows.weights`."""
    moved: Span
    """Room for `partition` to move three lists."""
    stack: Span
    """Room for the nodes that wait to be grown."""


class NodeRows(NamedTuple):
    """The rows of one node, which are the sample's `size` rows from `start` on."""

    start: int
    size: int
    is_root: bool
    is_near_root: bool
    """Whether it holds at least a quarter of the sample."""
    ids: Span
    counts: Span
    real_weights: Span
    weights: Span
    """Each row's weight as an integer, padded with zeros to a whole set of lanes."""
    weight: int
    """The sum of `weights`."""
    real_weight: float
    """The weight that this sum stands for."""


def new_sample(room: int) -> SampleRows:
    """Allocates an empty sample, with room for this many rows."""
    padded = room + LANES
    return SampleRows(
        0,
        ids=np.zeros(padded, np.uint32),
        counts=np.zeros(padded, np.uint32),
        real_weights=np.empty(0),
        weights=next(aligned_zeros(padded)),
        moved=np.empty(3 * (padded + LANES), np.int32),
        stack=np.empty(2 * (room + 1), np.int32),
    )


@kernel
def copy_rows(ids: Span, counts: Span, ids_out: Span, counts_out: Span) -> tuple[int, int, int]:
    """Returns the highest id, the least count and the sum of the counts, for checking."""
    ids, counts, ids_out, counts_out = spans(ids), spans(counts), spans(ids_out), spans(counts_out)
    highest_id, least_count, n_draws = 0, 1, 0
    for i in range(len(ids)):
        ids_out[i], counts_out[i] = ids[i], counts[i]
        highest_id, least_count = max(highest_id, ids[i]), min(least_count, counts[i])
        n_draws += counts[i]
    return highest_id, least_count, n_draws


@inline_once
def one_sample(samples: SampleRows, start: int, end: int) -> SampleRows:
    """One of several samples that are laid end to end."""
    ids, counts = tail(samples.ids, start), tail(samples.counts, start)
    return SampleRows(end - start, ids, counts, *samples[3:])


@inline
def node_rows(sample: SampleRows, start: int, size: int) -> NodeRows:
    """Weighs a run of the sample's rows. The result holds until the next call."""
    ids, counts, weights = tail(sample.ids, start), tail(sample.counts, start), sample.weights
    if len(sample.real_weights):
        weight, real = _round_weights(sample.real_weights, counts, size, weights)
    else:
        running = fill(0)
        for i in lane_starts(size):
            lanes = where(count_from(i) < size, load(counts, i), 0)
            store(weights, i, lanes)
            running += lanes
        weight, real = total(running), float(total(running))
    is_root, is_near_root = size == sample.size, 4 * size >= sample.size
    return NodeRows(
        start, size, is_root, is_near_root, ids, counts, sample.real_weights, weights, weight, real
    )


@inline
def real_weight(rows: NodeRows, i: int) -> float:
    """The weight of the node's row `i`, without rounding."""
    if len(rows.real_weights):
        return rows.real_weights[rows.counts[i]]
    return float(rows.counts[i])


@subroutine
def _round_weights(real_weights: Span, places: Span, size: int, weights: Span) -> tuple[int, float]:
    real = 0.0
    for i in range(size):
        real += real_weights[places[i]]
    unit = math.ldexp(1.0, math.frexp(real)[1])  # A power of two keeps whole weights exact.
    whole = 0
    for i in range(size):
        weights[i] = max(int(real_weights[places[i]] / unit * FULL_SCALE + 0.5), 1)
        whole += weights[i]
    store(weights, size, fill(0))
    return whole, real
