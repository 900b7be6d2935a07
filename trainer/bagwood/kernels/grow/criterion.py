"""What the builder and the splitter ask of a criterion.

A criterion is a named tuple of the arrays that it needs: the targets, and its own
working memory. Each of its compiled methods is marked `@method`. Most criteria inherit all but
`gains` and a little preparation from `ClassCounts` or `SquaredError`; see `criteria/entropy.py`.
"""

from typing import Any, NamedTuple, Protocol, Self

from bagwood.kernels.grow.node import NodeRows
from bagwood.kernels.grow.tree import TreeArrays
from bagwood.kernels.jit import inline
from bagwood.kernels.simd.lanes import Lanes, count_from
from bagwood.kernels.simd.span import Span

SMALL_NODE = 32
"""The largest node that is searched without a histogram."""
SCALE_BITS = 16
"""A code is in the histogram's bucket `(code - low) * scale >> SCALE_BITS`."""
EVERY_CODE = 1 << SCALE_BITS
"""The scale that gives each code a bucket of its own."""
ROOT_BUCKETS = 256
"""Every node's histogram has room for this many, although a search may use fewer."""
TOP_SCORE, ABSENT = 2**28, 2**29
"""No level scores more than `TOP_SCORE` in size. One that the node lacks scores `ABSENT`."""


@inline
def goes_right(sides: Span, i: int) -> Lanes:
    """Which of eight cuts send row `i` to the right. Each has one bit of `sides[i]`."""
    return (sides[i] >> count_from(0)) & 1 > 0


class NodeStats(NamedTuple):
    """What a search needs to know about a node. The criterion prepares it."""

    size: int
    weights: Span
    weight: int
    """These three are as in `NodeRows`."""
    n_sums: int
    """How many sums are kept for each side of a cut: one for each class present, for example."""
    n_buckets: int
    """How many buckets the histogram has for each sum."""
    impurity: float
    """In the same units as gains."""
    max_gain: float
    """No split gains more, so the search stops at one that gains this much."""
    gain_scale: float
    """A gain times this is the weighted fall in impurity, which importances add up."""


@inline
def most_buckets(node: NodeStats) -> int:
    return max(node.n_buckets, ROOT_BUCKETS)


class NodeLevels(NamedTuple):
    """Working memory for the levels of one category in one node."""

    scores: Span
    """What the criterion gives each row, or each bucket."""
    row_amounts: Span
    """Room for an integer for each row."""
    ranks: Span
    weights: Span
    amounts: Span
    """These three have an integer for each code. The last two are all zeros between uses."""


class Criterion(Protocol):
    """Scores the cuts of a node, eight at a time, and says what a leaf holds.

    Python calls the first two methods. For each node, the builder calls `summarise`, and then
    `prepare` if it wants a split. For each feature, the splitter either calls `sum_rows` or, after
    `fill_histogram`, `sum_buckets`, and each time asks for the `gains`. The random splitter calls
    `sum_sides` in their place.
    """

    @staticmethod
    def checked_targets(y: Span, n_classes: int) -> Span:
        """Returns the table's targets in the dtype of a leaf's value, or raises an error."""

    @classmethod
    def for_sample(cls, y: Span, n_classes: int, n_rows: int) -> Self:
        """Allocates a criterion that serves one tree after another, each of up to `n_rows` rows."""

    def row_lists(self, rows: NodeRows) -> tuple[Span, ...]:
        """Returns its list of 32-bit integers that must move with the rows, if it has one."""

    def summarise(self, rows: NodeRows) -> tuple[bool, Any]:
        """Returns whether the targets differ, and whatever `prepare` and `fill_leaf` will need."""

    def prepare(self, rows: NodeRows, summary: Any) -> NodeStats:
        """Does the work that the searches of all features share."""

    def sum_rows(self, node: NodeStats, codes: Span, cuts: Lanes) -> Lanes:
        """Adds up a small node's rows at or below each of eight cuts, and returns their weight."""

    def sum_sides(self, node: NodeStats, sides: Span) -> Lanes:
        """As `sum_rows`, for a node of any size, whose eight cuts are given by `goes_right`."""

    def fill_histogram(self, node: NodeStats, codes: Span, low: int, scale: int) -> None:
        """Adds each row to the bucket of its code. Rows with the code `low - 1` are missing."""

    def sum_buckets(self, node: NodeStats, first: int) -> Lanes:
        """As `sum_rows`, for cuts after the next eight buckets. `first` goes 0, 8, 16 and so on."""

    def add_missing(self, node: NodeStats, left_weight: Lanes) -> Lanes:
        """Moves the missing rows to the left of those eight cuts, and returns the weight there."""

    def gains(self, node: NodeStats, left_weight: Lanes, floor: float) -> Lanes:
        """Returns the fall in impurity, per unit of weight, of the eight cuts just added up.

        A gain must be NaN if a side is empty, and may be NaN if it is below `floor`.
        """

    def score_rows(self, node: NodeStats, codes: Span, levels: NodeLevels) -> int:
        """Gives each row the score of its level, and returns the number of levels.

        Levels that belong on one side of a split should score alike.
        """

    def score_buckets(
        self, node: NodeStats, codes: Span, low: int, width: int, levels: NodeLevels
    ) -> int:
        """As `score_rows`, but fills and scores a bucket for each of `width` levels from `low`."""

    def move_buckets(self, node: NodeStats, width: int, targets: Span, room: Span) -> None:
        """Moves the rows of each of those buckets to the one that `targets` names."""

    def empty_buckets(self, node: NodeStats, width: int) -> None:
        """Empties those buckets, which a search would otherwise have done."""

    def fill_leaf(self, tree: TreeArrays, rows: NodeRows, summary: Any) -> None:
        """Writes what the tree's next leaf predicts."""
