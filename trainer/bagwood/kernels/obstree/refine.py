"""OBSTree's exhaustive steps, which settle a rule once its features are found, and tie breaking."""

import numpy as np
from numpy.typing import NDArray

from bagwood.kernels.jit import inline, subroutine
from bagwood.kernels.obstree.score import LeafGoal, score
from bagwood.kernels.simd import bitset
from bagwood.kernels.simd.bitset import ALL_TERMS, ONE, RowBits, Terms, popcount, weigh_rule


@inline
def term_price(term: int) -> float:
    """Less than a row, so it only settles ties: fewer terms first, then fewer absent ones."""
    return 0.5 if term & 1 else 0.515625


@subroutine
def pattern_weights(view: RowBits, rule: Terms, label: int) -> NDArray[np.float64]:
    """(pattern, side): the weight of the class and of the rest. Bit `i` says term `i` fails."""
    weights = np.zeros((1 << len(rule), 2))
    for word in range(len(view.everyone)):
        for bit in range(popcount(view.everyone[word])):
            shift, pattern = np.uint64(bit), np.int64(0)
            for i in range(len(rule)):
                fails = ~bitset.holds(view.bits[word, rule[i] >> 1], rule[i])
                pattern |= np.int64((fails >> shift) & ONE) << i
            weights[pattern, np.int64((~view.members[label, word] >> shift) & ONE)] += view.weight[
                word
            ]
    return weights


@subroutine
def best_pattern(view: RowBits, goal: LeafGoal, rule: Terms) -> Terms:
    """The best of the 2**m rules on these m features; `rule` itself in a tie."""
    weights = pattern_weights(view, rule, goal.label)
    best, best_score = 0, np.inf
    for pattern in range(len(weights)):
        if weights[pattern, 0] > 0:
            found = score(goal, weights[pattern, 0], weights[pattern, 1])
            if found < best_score:
                best, best_score = pattern, found
    flipped = rule.copy()
    for i in range(len(rule)):
        flipped[i] ^= (best >> i) & 1
    return flipped


@subroutine
def trim(view: RowBits, goal: LeafGoal, rule: Terms) -> Terms:
    """The best of the rules made of some of these terms; the shortest in a tie."""
    weights = pattern_weights(view, rule, goal.label)
    # Summing over subsets turns "fails just these terms" into "matches once these are dropped".
    for i in range(len(rule)):
        for dropped in range(len(weights)):
            if (dropped >> i) & 1:
                weights[dropped, 0] += weights[dropped ^ (1 << i), 0]
                weights[dropped, 1] += weights[dropped ^ (1 << i), 1]
    best, best_score = 0, np.inf
    for dropped in range(len(weights) - 1):
        found = score(goal, weights[dropped, 0], weights[dropped, 1])
        shorter = popcount(np.uint64(dropped)) > popcount(np.uint64(best))
        if found < best_score or (found == best_score and shorter):
            best, best_score = dropped, found
    kept, size = rule.copy(), 0
    for i in range(len(rule)):
        if not (best >> i) & 1:
            kept[size] = rule[i]
            size += 1
    return kept[:size]


@inline
def _meeting(sums: NDArray[np.float32], own: float, other: float, term: int) -> tuple[float, float]:
    with_own, with_other = np.float64(sums[0, term >> 1]), np.float64(sums[1, term >> 1])
    return (with_own, with_other) if term & 1 else (own - with_own, other - with_other)


@subroutine
def break_ties(view: RowBits, whole: RowBits, label: int, start: Terms, max_terms: int) -> Terms:
    """Of the nearby rules with as good a leaf in `view`, one that best fits the class in `whole`.

    A late leaf has few rows, and many rules isolate them. The rows that earlier branches took
    show which of those rules describes the class. Each round drops, swaps or adds one term.
    """
    rule, size = np.empty(max_terms, np.int64), len(start)
    for i in range(size):
        rule[i] = start[i]
    here, there = np.empty_like(view.everyone), np.empty_like(whole.everyone)
    sums = np.empty((2, view.bits.shape[1]), np.float32)
    whole_sums = np.empty_like(sums)
    for _ in range(4 * max_terms):
        leaf_own, leaf_other = weigh_rule(view, rule, size, ALL_TERMS, label, here)
        own, other = weigh_rule(whole, rule, size, ALL_TERMS, label, there)
        best_fit, best_place, best_term = own - other, -1, -1
        for place in range(min(size + 1, max_terms)):
            own, other = weigh_rule(view, rule, size, place, label, here)
            whole_own, whole_other = weigh_rule(whole, rule, size, place, label, there)
            saved = term_price(rule[place]) if place < size else 0.0
            fit = whole_own - whole_other + saved
            if place < size and size > 1 and other <= leaf_other and fit > best_fit:
                best_fit, best_place, best_term = fit, place, -1
            bitset.weigh_features(view, here, label, sums)
            bitset.weigh_features(whole, there, label, whole_sums)
            for term in range(2 * sums.shape[1]):
                kept, strays = _meeting(sums, own, other, term)
                if kept >= leaf_own and strays <= leaf_other:
                    kept, strays = _meeting(whole_sums, whole_own, whole_other, term)
                    fit = kept - strays + saved - term_price(term)
                    if fit > best_fit:
                        best_fit, best_place, best_term = fit, place, term
        if best_place < 0:
            break
        if best_term < 0:
            size -= 1
            rule[best_place] = rule[size]
        else:
            rule[best_place], size = best_term, max(size, best_place + 1)
    return rule[:size]
