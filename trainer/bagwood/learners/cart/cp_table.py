"""The cp table: a grown tree's nested subtrees, with their training and cross-validated error."""

import numpy as np
from numpy.typing import NDArray

from bagwood.learners.cart.builder import CartBuilder, Places
from bagwood.learners.cart.nodes import CartNode, CpRow


def grow_with_table(
    builder: CartBuilder, cp: float, folds: NDArray[np.int64] | None
) -> tuple[CartNode, list[CpRow]]:
    """The tree, with each `cp` relative to the root's error. `folds` gives each row's fold."""
    everyone = np.arange(len(builder.y))
    root_risk = builder.leaf(everyone).risk
    price = cp * root_risk
    root = builder.grow(everyone, price)
    splits = sorted((n for n in root.preorder() if not n.is_leaf), key=lambda node: -node.cp)
    worths = np.array([node.cp for node in splits])
    prices = np.unique([*worths, price if splits else root.cp])[::-1]
    sizes = np.searchsorted(-worths, -prices)
    mended = [node.risk - sum(child.risk for child in node.children) for node in splits]
    errors = np.maximum(root_risk - np.cumsum([0, *mended])[sizes], 0)
    xerrors = np.full(len(prices), np.nan)
    if folds is not None and folds.min() < folds.max():
        xerrors = _held_out_errors(builder, prices, price, folds)
    xstds = np.sqrt(np.maximum(xerrors - xerrors * xerrors / builder.weights.sum(), 0))
    scale = root_risk or 1.0
    for node in splits:
        node.cp /= scale
    return root, [
        CpRow(cp if at == price else at / scale, int(size), error / scale, x / scale, std / scale)
        for at, size, error, x, std in zip(prices, sizes, errors, xerrors, xstds, strict=True)
    ]


def _held_out_errors(
    builder: CartBuilder, prices: NDArray[np.float64], price: float, folds: NDArray[np.int64]
) -> NDArray[np.float64]:
    # A row of the table holds for a range of prices, and is tried in the middle of it.
    top = 10 * prices[0] if len(prices) > 1 else np.inf
    trials = np.concatenate([[top], np.sqrt(prices[:-1] * prices[1:])])
    errors, last_weight = np.zeros(len(prices)), builder.weights.sum()
    for fold in np.unique(folds):
        kept = np.flatnonzero(folds != fold)
        weight = builder.weights[kept].sum()
        shrink, last_weight = weight / last_weight, weight
        trials, price = trials * shrink, price * shrink
        root = builder.grow(kept, price)
        errors += _errors(builder, root, np.flatnonzero(folds == fold), trials)
    return errors


def _errors(
    builder: CartBuilder, node: CartNode, places: Places, prices: NDArray[np.float64]
) -> NDArray[np.float64]:
    """The weight of these rows that the subtree gets wrong, when pruned at each price."""
    wrong = builder.weights[places][builder.y[places] != node.class_weights.argmax()].sum()
    if node.is_leaf or not len(places):
        return np.full(len(prices), wrong)
    left = builder.goes_left(node, places)
    below = sum(
        _errors(builder, child, places[side], prices)
        for child, side in zip(node.children, (left, ~left), strict=True)
    )
    return np.where(prices < node.cp, below, wrong)
