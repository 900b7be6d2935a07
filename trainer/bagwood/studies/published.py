"""What the three studies report. Each figure is a single run by its authors."""

from typing import NamedTuple

CREDITS = {
    "ensembles": "Evan James Martin's comparison of one tree, bagging and a random forest",
    "obstree": "Atina Dunlap Brooks and Jacqueline Hughes-Oliver's OBSTree study",
    "myocarde": "the freakonometrics post “Growing some Trees”",
}

TEST_ERRORS = {
    "Human": 0.025,
    "SVM": 0.042,
    "Neural net": 0.051,
    "Random forest": 0.065,
    "OBSTree, penalty": 0.143,
    "OBSTree": 0.151,
    "C4.5": 0.16,
    "CART": 0.17,
}
"""On USPS, from the OBSTree study."""


class PublishedRule(NamedTuple):
    """Pixels count from 1, and one is present when above 0."""

    name: str
    present: tuple[int, ...]
    absent: tuple[int, ...]
    matches: dict[int, int]
    """Training rows, by digit."""


RULES = (
    PublishedRule("Plain 1", (40, 72, 168, 216), (7, 27, 117, 124, 171, 230), {1: 806}),
    PublishedRule("Plain 2", (59, 116, 230), (105, 121, 137, 169, 193), {0: 557}),
    PublishedRule("Penalty 1", (40, 72, 168, 216), (22, 27, 117, 124, 171, 230), {1: 916, 4: 1}),
    PublishedRule(
        "Penalty 2",
        (24,),
        (72, 88, 103, 105, 119, 136, 149, 151, 198, 213, 220, 229),
        {7: 454, 9: 2},
    ),
    PublishedRule("Penalty 3", (76, 116, 230), (105, 121, 136, 169), {0: 574}),
)
