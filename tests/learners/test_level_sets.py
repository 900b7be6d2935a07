import numpy as np
import pytest

from bagwood.kernels.encode.codebook import encode_table
from bagwood.learners.binary import BinaryRouter
from bagwood.learners.nodes import Node
from bagwood.trees import TreeBlock
from tests.learners.growing import regression_tree

N_LEVELS = 65_000
RANDOM = np.random.default_rng(0)
SETS = [
    *([], [0], [31], [32], range(32), range(256), range(N_LEVELS), [N_LEVELS - 1]),
    range(0, N_LEVELS, 4096),  # All of these want the same slot.
    *(RANDOM.choice(limit, size).tolist() for limit in (40, 300, N_LEVELS) for size in (3, 200)),
]


def stump(levels, missing_left):
    left, right = Node(mean=0.0, weight=1), Node(mean=1.0, weight=1)
    split = Node(0, levels=frozenset(levels), missing_left=missing_left, left=left, right=right)
    return regression_tree(split)


@pytest.mark.parametrize("missing_left", [False, True])
def test_only_listed_levels_go_against_missing_values(missing_left):
    router = BinaryRouter(TreeBlock.of([stump(levels, missing_left) for levels in SETS]))
    strays = [-0.0, -1, -0.5, 0.5, 32.5, 2**16, 2**16 + 32, 2**32, np.inf, -np.inf]
    X = np.array([*strays, np.nan, *range(N_LEVELS)])[:, None]
    right = np.array([np.isin(X[:, 0], list(levels)) == missing_left for levels in SETS])
    np.testing.assert_array_equal(router.leaves(X) % 2, right)
    for row in [*range(320), 4096 + 11, len(X) - 1]:
        np.testing.assert_array_equal(router.leaves(X[[row]])[:, 0] % 2, right[:, row])
    table = encode_table(X[len(strays) :], np.array([N_LEVELS]))
    leaves = router.training_leaves(table, np.arange(table.n_rows))
    np.testing.assert_array_equal(leaves % 2, right[:, len(strays) :])
