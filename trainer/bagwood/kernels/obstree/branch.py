"""Finds one branch of an OBSTree."""

import numpy as np
from numpy.typing import NDArray

from bagwood.kernels.jit import inline, kernel
from bagwood.kernels.obstree.refine import best_pattern, break_ties, term_price, trim
from bagwood.kernels.obstree.score import goal_for, trusted_score
from bagwood.kernels.obstree.search import search
from bagwood.kernels.simd.bitset import ALL_TERMS, RowBits, Terms, weigh_rule


@inline
def _leaf(view: RowBits, rule: Terms, label: int) -> tuple[float, float]:
    return weigh_rule(view, rule, len(rule), ALL_TERMS, label, np.empty_like(view.everyone))


@inline
def _price(rule: Terms) -> float:
    price = 0.0
    for term in rule:
        price += term_price(term)
    return price


@kernel
def find_rule(
    view: RowBits,
    whole: RowBits,
    labels: NDArray[np.int64],
    shares_left: NDArray[np.float64],
    completeness: float,
    max_terms: int,
    steps: int,
    state: NDArray[np.uint64],
) -> Terms:
    """The best rule for the rows of `view` from one start per label; empty if none is found.

    `whole` also holds the rows that earlier branches took, and `shares_left` says how much of each
    class they left.
    """
    best, best_score = np.empty(0, np.int64), np.inf
    for label in labels:
        goal = goal_for(view, label, shares_left[label], completeness)
        rule, found = search(view, goal, max_terms, steps, state)
        if found > best_score or not len(rule):
            continue
        rule = trim(view, goal, best_pattern(view, goal, rule))
        rule = break_ties(view, whole, label, rule, max_terms)
        own, other = _leaf(view, rule, label)
        all_own, all_other = _leaf(whole, rule, label)
        # A rule that is right only because earlier branches took its mistakes fails on new rows.
        kept = min(1.0, (all_own + 1) * (own + other + 1) / ((own + 1) * (all_own + all_other + 1)))
        found = trusted_score(goal, own, other, (kept * kept) * (kept * kept))
        if found < best_score or (found == best_score and _price(rule) < _price(best)):
            best, best_score = rule, found
    return best
