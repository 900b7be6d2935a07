"""Which rows each tree learns from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.ensemble.settings import Sampling
from bagwood.errors import BagwoodError
from bagwood.kernels.rng import derive_seed
from bagwood.kernels.sample import (
    Indices,
    count_draws,
    draw_bootstraps,
    draw_distinct,
    draw_evenly,
    positions_not_in,
)
from bagwood.kernels.sample_weighted import chances_of_a_draw, draw_at_rates, positions_out_of_bag
from bagwood.learners.contract import Sample

_LARGEST_BAG = 0.8
"""The most that a weighted tree may draw from. More would leave too few out-of-bag votes."""
_LEAST_LEFT_OUT = 0.05
"""With 100 trees, under 1% of a class's rows then get no out-of-bag vote."""
_MOST_UNITS_PER_DRAW = 16
"""Up to this, it is quicker to keep a count for every unit than to sort the draws."""


@dataclass(frozen=True)
class _Stratum:
    size: int
    quota: int
    members: NDArray[np.uint32] | None
    """The stratum's units, or None if it has them all."""


class _WeightedBootstrap:
    """Draws each row at a rate in proportion to its weight, as scikit-learn does.

    There a heavy row is in every bag, and so is never scored. Here each tree first sets some units
    aside, light and heavy alike, and only those are out of bag.
    """

    def __init__(
        self,
        rates: NDArray[np.float64],
        labels: NDArray[np.int32] | None,
        groups: NDArray[np.int32] | None,
        usual_rate: float,
    ) -> None:
        chances, usual = chances_of_a_draw(rates), chances_of_a_draw(np.array([usual_rate]))[0]
        self._groups = np.empty(0, np.int32) if groups is None else groups
        self._bag, self._kept = min(chances.max(), max(_LARGEST_BAG, usual)), 1.0
        if labels is not None:
            # A tree that is grown until pure heeds how many rows a class has, not their counts.
            # So if the cap on the bag thins one class, the others are thinned as much.
            by_class = _sum_by_class(labels, chances) / _sum_by_class(labels, rates > 0).clip(1)
            self._kept = min(1.0, self._bag / by_class.max())
        # A row whose chance of being drawn is capped gets more draws when it is drawn.
        self._rates = rates * np.maximum(1, chances * (self._kept / self._bag))

    def draw(self, seed: np.uint64, candidates: Indices) -> tuple[Sample, Indices]:
        while True:
            rows, counts = draw_at_rates(seed, self._rates, self._groups, self._bag, self._kept)
            if len(rows):
                out = positions_out_of_bag(seed, candidates, self._groups, self._bag)
                return Sample(rows, counts), out
            seed = derive_seed(int(seed))  # A tiny table may come up empty.


class Sampler:
    """Draws units: rows, or whole groups. A unit of no weight is never drawn."""

    def __init__(
        self,
        sampling: Sampling,
        y: NDArray[Any],
        n_classes: int,
        weights: NDArray[np.float64] | None = None,
        groups: NDArray[np.int32] | None = None,
        always_drawn: NDArray[np.bool_] | None = None,
    ) -> None:
        _check_weights(weights)
        self._always_drawn = always_drawn
        self._counted = None if weights is None or weights.all() else weights > 0
        if n_classes and y.ndim == 2:  # Several targets' classes are numbered one after another.
            counts = y.max(axis=0) + 1
            y = y + (np.cumsum(counts) - counts).astype(y.dtype)
        weights = row_weights(sampling, y, n_classes, weights)
        self._sampling, self._y, self._groups, self._weights = sampling, y, groups, weights
        self.n_units = len(y) if groups is None else int(groups.max()) + 1
        members = self._members(n_classes, weights)
        sizes = [self.n_units if units is None else len(units) for units in members]
        quotas = _quotas(sampling, sizes)
        self._strata = [_Stratum(*s) for s in zip(sizes, quotas, members, strict=True)]
        self.n_draws = sum(quotas)
        self.bootstraps_weights = weights is not None and sampling.bootstrap
        self._is_plain_bootstrap = (
            (sampling.bootstrap and sampling.strategy == "plain")
            and (weights is None and groups is None and sampling.class_weight is None)
            and self.n_units <= _MOST_UNITS_PER_DRAW * self.n_draws
        )
        self._by_weight = None
        if weights is not None and sampling.bootstrap and np.ptp(weights[weights > 0]):
            usual_rate = min(stratum.quota / stratum.size for stratum in self._strata)
            rates, labels = self._rates(weights), y if n_classes else None
            self._by_weight = _WeightedBootstrap(rates, labels, groups, usual_rate)
            self._weights, self._strata = None, []  # Workers have no use for them.

    def rows_in(self, n_draws: int) -> int:
        """The number of rows that so many draws bring in, on average."""
        return -(-n_draws * len(self._y) // self.n_units)

    def check_all_classes_are_left_out(self) -> None:
        """Refuses sampling that never leaves the rarest class out, since scores would omit it."""
        if self._sampling.strategy != "balanced" or self._by_weight:
            return
        size, quota = min(stratum.size for stratum in self._strata), self._strata[0].quota
        left_out = (1 - 1 / size) ** quota if self._sampling.bootstrap else 1 - quota / size
        if left_out < _LEAST_LEFT_OUT:
            unit = "rows" if self._groups is None else "groups"
            fewer = f"set max_samples (--max-samples) to {size * len(self._strata) // 2}, or "
            raise BagwoodError(
                f"Each tree would draw all or nearly all of the rarest class's {size:,} {unit}, "
                f"so that class could not be scored out of bag. To go on, {fewer * (size > 1)}"
                "do without out-of-bag results (oob_score=False, or --no-oob)."
            )

    def counts_in_scores(self, rows: Indices) -> NDArray[np.bool_]:
        """Which of these rows are scored. A row whose sample weight is zero is not."""
        return np.ones(len(rows), bool) if self._counted is None else self._counted[rows]

    def draw(self, seed: np.uint64, candidates: Indices) -> tuple[Sample, Indices]:
        """The sample, and the places in `candidates` (ascending rows) of those out of bag."""
        draw = self._by_weight.draw if self._by_weight else self._draw_evenly
        sample, out = draw(seed, candidates)
        if self._by_weight and self._always_drawn is not None:
            per_row = np.bincount(sample.rows, sample.counts, len(self._y))
            sample, out = Sample(*self._drawn(per_row)), out[~self._always_drawn[candidates[out]]]
        if self._sampling.class_weight == "balanced_subsample" and self._sampling.bootstrap:
            weights = _balancing_weights(self._y[sample.rows], sample.counts)
            sample = Sample(sample.rows, sample.counts, weights)
        return sample, out

    def draw_all(
        self, seeds: Sequence[np.uint64], candidates: Indices
    ) -> list[tuple[Sample, Indices]]:
        """As `draw`, for each seed. The usual samples are all drawn in one call of a kernel."""
        if not self._is_plain_bootstrap:
            return [self.draw(seed, candidates) for seed in seeds]
        counts = np.zeros((len(seeds), self.n_units), np.uint32)
        rows = np.empty((len(seeds), min(self.n_units, self.n_draws) + 1), np.uint32)
        sizes = draw_bootstraps(np.array(seeds, np.uint64), self.n_draws, rows, counts).tolist()
        samples = (Sample(rows[i, :size], counts[i, :size]) for i, size in enumerate(sizes))
        return [(each, _left_out(candidates, each.rows)) for each in samples]

    def _draw_evenly(self, seed: np.uint64, candidates: Indices) -> tuple[Sample, Indices]:
        state = np.full(1, seed, np.uint64)
        parts = [self._draw_from(stratum, state) for stratum in self._strata]
        drawn = np.concatenate(parts) if len(parts) > 1 else parts[0]
        if self._groups is not None:
            rows, counts = self._drawn(np.bincount(drawn, minlength=self.n_units)[self._groups])
        elif self.n_units <= _MOST_UNITS_PER_DRAW * len(drawn):
            rows, counts = count_draws(drawn, self.n_units)
        else:
            rows, repeats = np.unique(drawn, return_counts=True)
            counts = repeats.astype(np.uint32)
        return self._weighed(rows, counts), _left_out(candidates, rows)

    def _drawn(self, per_row: NDArray[Any]) -> tuple[Indices, Indices]:
        """The rows in a sample and their counts, given the number of draws of every row."""
        if self._always_drawn is not None:
            per_row = np.maximum(per_row, self._always_drawn)
        rows = np.flatnonzero(per_row).astype(np.uint32)
        return rows, per_row[rows].astype(np.uint32)

    def _draw_from(self, stratum: _Stratum, state: NDArray[np.uint64]) -> Indices:
        draw = draw_evenly if self._sampling.bootstrap else draw_distinct
        drawn = draw(state, stratum.size, stratum.quota)
        return drawn if stratum.members is None else stratum.members[drawn]

    def _weighed(self, rows: Indices, counts: Indices) -> Sample:
        """Without the bootstrap, weights count inside the tree. With it, they are equal or zero."""
        weights = None if self._weights is None else self._weights[rows]
        if weights is not None:
            kept = weights > 0
            rows, counts, weights = rows[kept], counts[kept], weights[kept]
        if self._sampling.bootstrap:
            return Sample(rows, counts)
        if self._sampling.class_weight == "balanced_subsample":
            balance = _balancing_weights(self._y[rows], weights)
            weights = balance if weights is None else weights * balance
        return Sample(rows, counts, weights)

    def _rates(self, weights: NDArray[np.float64]) -> NDArray[np.float64]:
        """Each row's expected draws: what its stratum gives it, times its weight over the mean."""
        even = np.zeros(self.n_units)
        for stratum in self._strata:
            even[stratum.members] = stratum.quota / stratum.size
        even = (even if self._groups is None else even[self._groups]) * (weights > 0)
        rates = even * (weights / weights.max())
        return rates * (np.cumsum(even)[-1] / np.cumsum(rates)[-1])  # `sum` rounds by CPU.

    def _members(
        self, n_classes: int, weights: NDArray[np.float64] | None
    ) -> list[NDArray[np.uint32] | None]:
        """The units that can be drawn, per stratum."""
        plain = self._sampling.strategy == "plain"
        if plain and weights is None:
            return [None]
        units: NDArray[Any]
        if weights is None:
            units = np.arange(self.n_units)
        else:
            units = np.flatnonzero(
                weights if self._groups is None else np.bincount(self._groups, weights)
            )
        units = units.astype(np.uint32)
        if plain:
            return [units]
        labels = self._y if self._groups is None else _commonest(self._y, self._groups, n_classes)
        units = units[np.argsort(labels[units], kind="stable")]
        return list(np.split(units, np.flatnonzero(np.diff(labels[units])) + 1))


def row_weights(
    sampling: Sampling, y: NDArray[Any], n_classes: int, weights: NDArray[np.float64] | None
) -> NDArray[np.float64] | None:
    """Sample weight times class weight; None where all rows weigh the same."""
    by_class = None
    if sampling.class_weight == "balanced":
        by_class = _balancing_weights(y, weights)
    elif isinstance(sampling.class_weight, tuple):
        if len(sampling.class_weight) != n_classes:
            raise BagwoodError(f"class_weight needs one weight for each of {n_classes} classes.")
        by_class = _by_row(np.array(sampling.class_weight), y)
    if by_class is not None:
        weights = by_class if weights is None else weights * by_class
        _check_weights(weights)
    return None if weights is None or weights.min() == weights.max() else weights


def _left_out(candidates: Indices, rows: Indices) -> Indices:
    return positions_not_in(candidates, rows) if len(candidates) else candidates


def _check_weights(weights: NDArray[np.float64] | None) -> None:
    if weights is None:
        return
    if not np.isfinite(weights).all() or weights.min() < 0:
        raise BagwoodError("Weights must be finite and not negative.")
    if not weights.any():
        raise BagwoodError("Every weight is zero; sample weights need at least one non-zero value.")


def _balancing_weights(y: NDArray[Any], weights: NDArray[Any] | None) -> NDArray[np.float64]:
    """A weight for each row, such that every class that is present weighs the same."""
    if y.ndim == 2:
        return reduce(np.multiply, (_balancing_weights(column, weights) for column in y.T))
    totals = np.bincount(y, weights)
    fair_share = np.cumsum(totals)[-1] / np.count_nonzero(totals)
    return np.divide(fair_share, totals, out=np.zeros(len(totals)), where=totals > 0)[y]


def _by_row(class_weights: NDArray[np.float64], y: NDArray[Any]) -> NDArray[np.float64]:
    """The weight of each row's class. The weights of several targets' classes multiply."""
    return reduce(np.multiply, (class_weights[column] for column in y.reshape(len(y), -1).T))


def _sum_by_class(y: NDArray[Any], by_row: NDArray[Any]) -> NDArray[Any]:
    return np.bincount(y.ravel(), np.repeat(by_row, y[0].size))


def _commonest(y: NDArray[Any], groups: NDArray[np.int32], n_classes: int) -> NDArray[np.int64]:
    """Each group's most frequent class; the first, in a tie."""
    pairs, counts = np.unique(groups.astype(np.int64) * n_classes + y, return_counts=True)
    pairs = pairs[np.lexsort((-counts, pairs // n_classes))]
    return pairs[np.unique(pairs // n_classes, return_index=True)[1]] % n_classes


def _quotas(sampling: Sampling, sizes: list[int]) -> list[int]:
    """The number of draws from each stratum."""
    balanced = sampling.strategy == "balanced"
    whole = min(sizes) * len(sizes) if balanced else sum(sizes)
    if sampling.max_samples is None:
        total = whole
    elif isinstance(sampling.max_samples, Integral):
        total = int(sampling.max_samples)
    else:
        total = round(sampling.max_samples * whole)
    if total > whole and not sampling.bootstrap:
        raise BagwoodError(f"Without the bootstrap, max_samples can be at most {whole}.")
    if total >= 2**32:
        raise BagwoodError(f"max_samples can be at most {2**32 - 1:,}.")
    shares = [1 / len(sizes) if balanced else size / sum(sizes) for size in sizes]
    return [max(1, round(total * share)) for share in shares]
