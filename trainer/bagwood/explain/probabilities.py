"""Turns Shapley values of an automatic forest's class scores into shares of its probabilities."""

import numpy as np

from bagwood.explain.blocks import Floats
from bagwood.kernels.boost.answers import logarithms
from bagwood.tasks.summed import class_probabilities, class_scores

_LEVEL = 1e-5
"""Two probabilities whose logarithms are closer than this have their plain mean as their mean."""


def in_probabilities(values: Floats, expected: Floats, n_classes: int) -> Floats:
    """`values` are (row, column, score). The result is (row, column, class).

    A probability changes by the change in its logarithm, times the logarithmic mean of its two
    ends. The first of those is linear in the scores, so each column gets its own part of it.
    """
    start = class_probabilities(expected[None], n_classes)
    end = class_probabilities(expected + np.cumsum(values, axis=1)[:, -1], n_classes)
    rise = logarithms(end) - logarithms(start)
    is_level = np.abs(rise) < _LEVEL
    means = np.where(is_level, (start + end) / 2, (end - start) / np.where(is_level, 1, rise))
    means, values = means[:, None], class_scores(values, n_classes)
    # The probabilities sum to 1, so what one class gains is measured against all of them.
    common = np.cumsum(means * values, axis=2)[..., -1:] / np.cumsum(means, axis=2)[..., -1:]
    return means * (values - common)
