"""Turns a node's rows into the whole numbers that every feature's search adds up.

Integer sums are exact in any order. Real weights and targets are scaled afresh in each node, to 29
bits of its total, so precision follows the node and not the table. Only the classes present get a
plane, so no cost grows with the others.
"""

import math

import numpy as np

from bagwood.kernels.grow.score import Node, plane_pitch, plogp
from bagwood.kernels.grow.workspace import ENTROPY, SMALL_NODE, Rows, Sums
from bagwood.kernels.jit import stage, step
from bagwood.kernels.simd.lanes import LANES, count_from, fill, float_bits, highest, total, where
from bagwood.kernels.simd.moves import load, store
from bagwood.kernels.simd.span import Span, tail

_FULL_SCALE = 2.0**29
_FEW_CLASSES = 4


@step
def real_weight(rows: Rows, at: int) -> float:
    if len(rows.real_weights):
        return rows.real_weights[rows.mass[at]]
    return float(rows.mass[at])


@stage
def _round_weights(real_weights: Span, places: Span, size: int, weights: Span) -> tuple[int, float]:
    real = 0.0
    for i in range(size):
        real += real_weights[places[i]]
    unit = math.ldexp(1.0, math.frexp(real)[1])  # A power of two keeps whole weights exact.
    whole = 0
    for i in range(size):
        weights[i] = max(int(real_weights[places[i]] / unit * _FULL_SCALE + 0.5), 1)
        whole += weights[i]
    store(weights, size, fill(0))
    return whole, real


@step
def weigh(rows: Rows, start: int, size: int, weights: Span) -> tuple[int, float]:
    """Fills `weights`, padded with zeros. Returns their sum, and the weight that it stands for."""
    if len(rows.real_weights):
        return _round_weights(rows.real_weights, tail(rows.mass, start), size, weights)
    running = fill(0)
    for i in range(0, size, LANES):
        lanes = where(count_from(i) < size, load(rows.mass, start + i), 0)
        store(weights, i, lanes)
        running += lanes
    return total(running), float(total(running))


@step
def count_classes(labels: Span, size: int, sums: Sums, per_class: Span) -> int:
    """Fills `sums.classes` and `sums.totals`, and returns how many classes are present."""
    n_present = 0
    if size > 2 * len(per_class):
        if len(per_class) <= _FEW_CLASSES:  # Adding row by row, each would wait for the last.
            for label in range(len(per_class)):
                running = fill(0)
                for i in range(0, size, LANES):
                    running += where(load(labels, i) == label, load(sums.weights, i), 0)
                per_class[label] = total(running)
        else:
            for i in range(size):
                per_class[labels[i]] += sums.weights[i]
        for label in range(len(per_class)):
            sums.classes[n_present] = label
            n_present += per_class[label] != 0
    else:
        for i in range(size):
            sums.classes[n_present] = labels[i]
            n_present += per_class[labels[i]] == 0
            per_class[labels[i]] += sums.weights[i]
    for plane in range(n_present):
        sums.totals[plane] = per_class[sums.classes[plane]]
        per_class[sums.classes[plane]] = 0
    return n_present


@step
def assign_planes(node: Node, labels: Span, sums: Sums, per_class: Span) -> None:
    size, n_planes, pitch = node.size, node.n_planes, plane_pitch(node.n_buckets)
    for plane in range(n_planes):
        per_class[sums.classes[plane]] = plane
    if n_planes == 2:
        for i in range(0, size, LANES):
            store(sums.amounts, i, where(load(labels, i) == sums.classes[0], 0, fill(pitch)))
    else:
        for i in range(size):
            sums.amounts[i] = per_class[labels[i]] * pitch
    if size <= SMALL_NODE:
        _sort_by_class(labels, size, n_planes, sums, per_class)
    for plane in range(n_planes):
        per_class[sums.classes[plane]] = 0


@step
def _sort_by_class(labels: Span, size: int, n_planes: int, sums: Sums, planes: Span) -> None:
    """Lists each row with its weight and its plane's place in `sums.left`."""
    ends = sums.slots
    for plane in range(0, SMALL_NODE + 1, LANES):
        store(ends, plane, fill(0))
    for i in range(size):
        ends[planes[labels[i]] + 1] += 1
    for plane in range(1, n_planes):
        ends[plane] += ends[plane - 1]
    for i in range(size):
        plane = planes[labels[i]]
        entry = tail(sums.by_class, 3 * ends[plane])
        entry[0], entry[1], entry[2] = i, sums.weights[i], LANES * plane
        ends[plane] += 1


@step
def _surprise(share: float) -> float:
    return -float(np.int32(highest(float_bits(plogp(fill(share))))).view(np.float32))


@step
def class_node(
    criterion: int, size: int, weight: int, n_planes: int, n_buckets: int, sums: Sums
) -> Node:
    unit = 1.0 / weight
    squares, entropy, largest = 0.0, 0.0, 0.0
    for plane in range(n_planes):
        share = sums.totals[plane] * unit
        sums.real_totals[plane] = sums.totals[plane]
        squares += share * share
        largest = max(largest, share)
        sums.factors[plane] = unit * unit
        if criterion == ENTROPY:
            sums.factors[plane] = unit * unit / share
            entropy += _surprise(share)
    if n_planes == 2:
        sums.factors[0] += sums.factors[1]
    if criterion == ENTROPY:
        ceiling = _surprise(largest) + _surprise(1.0 - largest) if largest > 0.5 else 1.0
        return Node(criterion, size, weight, n_planes, n_buckets, entropy, ceiling)
    # Under Gini nothing beats setting the heaviest class apart.
    ceiling = largest + (squares - largest * largest) / (1.0 - largest) - squares
    return Node(criterion, size, weight, n_planes, n_buckets, 1.0 - squares, ceiling)


@step
def mean_target(
    rows: Rows, start: int, size: int, weight: float, values: Span
) -> tuple[float, bool]:
    """Fills `values` with the targets. Returns their mean, and whether they differ."""
    first = rows.targets[rows.ids[start]]
    excess, varied = 0.0, False
    for i in range(size):
        values[i] = rows.targets[rows.ids[start + i]]
        excess += real_weight(rows, start + i) * (values[i] - first)
        varied |= values[i] != first
    return first + excess / weight, varied


@step
def scale_deviations(
    rows: Rows, start: int, size: int, weight: float, mean: float, values: Span, sums: Sums
) -> float:
    """Fills `sums` for regression, and returns the variance."""
    spread = 0.0
    for i in range(size):
        spread += real_weight(rows, start + i) * abs(values[i] - mean)
    scale = 1.0 / spread if 1e-300 < spread < np.inf else 0.0
    squares, balance = 0.0, 0
    for i in range(size):
        deviation = (values[i] - mean) * scale if scale else 0.0
        share = real_weight(rows, start + i) * deviation
        squares += share * (deviation * weight)
        sums.amounts[i] = int(share * _FULL_SCALE)
        balance += sums.amounts[i]
    store(sums.amounts, size, fill(0))
    sums.real_totals[0] = balance
    sums.factors[0] = 1.0 / (squares * _FULL_SCALE * _FULL_SCALE) if squares else 0.0
    return squares * (spread / weight) * (spread / weight) if scale else 0.0
