"""The runs that the studies need."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from bagwood.ensemble.images import ImageTransform


@dataclass(frozen=True)
class Trial:
    dataset: str
    method: str
    trees: int = 1
    options: Mapping[str, Any] = field(default_factory=dict)
    repeated: bool = True
    """Whether it runs once for each seed, because chance affects a figure that is reported."""
    alone: bool = False
    """Whether it runs by itself, because its table is too large for a worker to hold several."""


# Lone trees come before the large ensembles, whose small tasks keep every core busy to the end.
TRIALS = {
    **{
        f"myocarde-minsplit{rows}": Trial("myocarde", "cart", 1, {"minsplit": rows}, False)
        for rows in (20, 10, 5)
    },
    "myocarde-bagging": Trial("myocarde", "cart", 200, {"voting": "soft"}, False),
    "myocarde-forest": Trial("myocarde", "forest", 500, repeated=False),
    "toy-obstree": Trial("toy", "obstree", 1, {"xval": 0}),
    "toy-cart": Trial("toy", "cart", 1, {"minsplit": 2, "xval": 0}, False),
    "cart": Trial("usps", "cart", repeated=False),
    "bagging": Trial("usps", "bagging", 20),
    "forest": Trial("usps", "forest", 50),
    "obstree-plain": Trial("usps", "obstree", 1, {"threshold": 0.0, "completeness": 0.0}),
    "obstree-penalty": Trial("usps", "obstree", 1, {"threshold": 0.0, "completeness": 0.75}),
    "cart-pruned": Trial("usps", "cart", 1, {"minsplit": 5, "cp": 0.0, "prune": "best"}),
    "large-forest": Trial("usps", "forest", 500),
    "obstree-bagged": Trial("usps", "obstree", 100),
    "image-forest": Trial("usps", "forest", 500, {"image": ImageTransform(16, 16)}, alone=True),
}
