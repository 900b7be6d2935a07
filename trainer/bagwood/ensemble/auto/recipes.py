"""The ways in which chains of trees are grown, and when they stop."""

from dataclasses import dataclass

from bagwood.learners.deep.learner import DeepTree

TREES_PER_ROUND = 10
"""What each chain grows before the rows that it left out are scored again."""
MOST_SPLIT_ROWS = 50_000
"""The splits of a tree are chosen on at most this many rows. Its leaves heed all."""
_FIRST_STEP, _STEP_RISE, _LAST_STEP = 0.06, 0.006, 0.3
_ROWS_FOR_USUAL_DEPTH = 8000
_MOST_FEATURES = 100


@dataclass(frozen=True)
class Recipe:
    number: int
    """Tells its random numbers and its stored rounds from those of the others."""
    splitter: str
    depth: int
    """That of the trees of a small table."""
    features: float
    """The share of the columns that each split tries."""
    shrinkage: float
    """A node is drawn toward its parent as if by this many rows."""
    most_rounds: int
    additive_start: float = 0.0
    """The share of the additive model that its chains start from."""
    min_samples_leaf: int = 1

    def learner(self, n_rows: int, n_features: int) -> DeepTree:
        """Trees get one more level for each fourfold rise in the rows."""
        drawn = max(1, round(self.features * n_features))
        return DeepTree(
            criterion="squared_error",
            splitter=self.splitter,
            max_depth=self.depth + (n_rows // _ROWS_FOR_USUAL_DEPTH).bit_length() // 2,
            max_features=min(drawn, max(_MOST_FEATURES, n_features // 10)),
            min_samples_leaf=self.min_samples_leaf,
        )


RECIPES = (
    Recipe(0, "best", depth=6, features=0.5, shrinkage=2, most_rounds=12),
    Recipe(1, "random", depth=8, features=0.7, shrinkage=5, most_rounds=12, additive_start=0.6),
)
ERRORS = Recipe(2, "best", depth=3, features=0.3, shrinkage=20, most_rounds=3)
"""In regression, it learns how large each row's error is likely to be."""
N_RECIPES = len(RECIPES) + 1


def step_size(position: int) -> float:
    """Steps start small, since noisy targets need few trees, and grow so that the others end."""
    return min(_FIRST_STEP + _STEP_RISE * position, _LAST_STEP)
