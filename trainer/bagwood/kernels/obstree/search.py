"""OBSTree's first step: a stochastic search for a set of features that isolates one class."""

import numpy as np
from numpy.typing import NDArray

from bagwood.kernels.jit import inline, subroutine
from bagwood.kernels.obstree.score import LeafGoal, score
from bagwood.kernels.rng import next_below, next_fraction
from bagwood.kernels.simd import bitset
from bagwood.kernels.simd.bitset import ALL_TERMS, ONE, RowBits, Terms, Words, popcount

State = NDArray[np.uint64]
_MOST_DROPS = 3
_MOST_SHRINKAGE = 0.1


@inline
def _random_member(view: RowBits, label: int, among: Words, without: Words, state: State) -> int:
    """The bit number of a row of the class, or -1 if there is none."""
    total = 0
    for word in range(len(among)):
        total += popcount(among[word] & ~without[word] & view.members[label, word])
    wanted = np.int64(next_below(state, total))
    for word in range(len(among)):
        rows = among[word] & ~without[word] & view.members[label, word]
        if wanted < popcount(rows):
            for _ in range(wanted):
                rows &= rows - ONE
            return int(64 * word + popcount(~rows & (rows - ONE)))
        wanted -= popcount(rows)
    return -1


@inline
def _best_term(
    view: RowBits, anchor: int, own: float, other: float, brevity: float, sums: NDArray[np.float32]
) -> int:
    """Of the terms that the anchor row meets, the one that shuts out most others per own row lost.

    `brevity` is added to every loss, so the larger it is, the fewer terms a rule needs.
    """
    word, bit = np.uint64(anchor >> 6), np.uint64(anchor & 63)
    own32, other32, offset = np.float32(own), np.float32(other), np.float32(brevity * own)
    for f in range(sums.shape[1]):
        present = (view.bits[word, f] >> bit) & ONE
        lost = own32 - sums[0, f] if present else sums[0, f]
        shut_out = other32 - sums[1, f] if present else sums[1, f]
        sums[0, f] = shut_out / (lost + offset)
    best, best_gain = -1, np.float32(0)
    for f in range(sums.shape[1]):
        if sums[0, f] > best_gain:
            best, best_gain = f, sums[0, f]
    return -1 if best < 0 else 2 * best + int((view.bits[word, best] >> bit) & ONE)


@inline
def _remove(rule: Terms, size: int, position: int | np.int64) -> int:
    rule[position] = rule[size - 1]
    return size - 1


@subroutine
def _loosen(
    view: RowBits, label: int, rule: Terms, size: int, covered: Words, matched: Words, state: State
) -> tuple[int, int]:
    """Drops random terms until a new row of the class gets in. Returns the size and that row."""
    drops = 1 + np.int64(next_below(state, _MOST_DROPS))
    while True:
        if size:
            size = _remove(rule, size, np.int64(next_below(state, size)))
        drops -= 1
        if drops <= 0 or size == 0:
            bitset.match(view, rule, size, ALL_TERMS, matched)
            anchor = _random_member(view, label, matched, covered, state)
            if anchor >= 0:
                return size, anchor
            if size == 0:  # The rule covered the whole class.
                covered[:] = 0


@subroutine
def search(
    view: RowBits, goal: LeafGoal, max_terms: int, steps: int, state: State
) -> tuple[Terms, float]:
    """The best rule seen on a walk from a random row of the class, and its score.

    A step drops a few terms, picks a row of the class that this lets in, and adds terms that the
    row meets. The score is infinite if no feature tells the rows tried from another class.
    """
    sums = np.empty((2, view.bits.shape[1]), np.float32)
    covered, matched = np.zeros_like(view.everyone), np.zeros_like(view.everyone)
    trial = np.empty(max_terms, np.int64)
    best = current = trial[:0].copy()
    best_score, covered_own, covered_other = np.inf, 0.0, 0.0
    for taken in range(steps):
        for i in range(len(current)):
            trial[i] = current[i]
        size, anchor = _loosen(view, goal.label, trial, len(current), covered, matched, state)
        # Early steps may settle for a smaller leaf, to get out of a local best.
        shrink = 1 - _MOST_SHRINKAGE * next_fraction(state) * (1 - taken / steps)
        bar = score(goal, covered_own * shrink, covered_other * shrink)
        brevity = 0.01 + next_fraction(state) * next_fraction(state)
        own, other = bitset.weigh(view, matched, goal.label)
        kept, kept_score = size, score(goal, own, other) if size else np.inf
        while size < max_terms and other > 0 and score(goal, own, 0.0) <= min(bar, kept_score):
            bitset.weigh_features(view, matched, goal.label, sums)
            term = _best_term(view, anchor, own, other, brevity, sums)
            if term < 0:
                break
            trial[size] = term
            size += 1
            for word in range(len(matched)):
                matched[word] &= bitset.holds(view.bits[word, np.uint64(term >> 1)], term)
            own, other = bitset.weigh(view, matched, goal.label)
            if score(goal, own, other) < kept_score:
                kept, kept_score = size, score(goal, own, other)
        if kept == 0 or kept_score > bar:
            continue
        for i in range(kept - 1, -1, -1):  # Later terms can leave an earlier one idle.
            own, other = bitset.weigh_rule(view, trial, kept, i, goal.label, matched)
            if kept > 1 and score(goal, own, other) <= kept_score:
                kept, kept_score = _remove(trial, kept, i), score(goal, own, other)
        current = trial[:kept].copy()
        covered_own, covered_other = bitset.weigh_rule(
            view, current, kept, ALL_TERMS, goal.label, covered
        )
        if kept_score < best_score or (kept_score == best_score and kept < len(best)):
            best, best_score = current, kept_score
    return best, best_score
