"""How well a classifier ranks its rows, whether its probabilities come true, and where to cut."""

import numpy as np

from bagwood.learners.text.words import counted
from bagwood.report.drawing.text import percent, quoted
from bagwood.report.inputs import SIDES, ReportInputs
from bagwood.report.metrics import Probabilities, Ranking
from bagwood.report.plots.probabilities import plot_calibration, plot_precision_recall, plot_roc
from bagwood.report.sections.base import Block, Section
from bagwood.report.table import Noted, ReportTable

_THRESHOLDS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
_CONFIDENCES = (0.0, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)


def section(inputs: ReportInputs) -> Section | None:
    if not inputs.probabilities:
        return None
    side, found = next(iter(inputs.probabilities.items()))
    curves = [plot_roc(inputs), plot_precision_recall(inputs)] if found.ranks else []
    blocks: list[Block] = [[*curves, plot_calibration(inputs)]]
    ranking, findings = Ranking(*found.claims), []
    if found.positive is None:
        blocks.append([_confidence_table(ranking, SIDES[side])])
        findings = _sure_rows(ranking)
    elif found.ranks:
        name = quoted(inputs.schema.classes[found.positive])
        intro = (
            f"The positive class is {name}, which has {percent(ranking.prevalence)} of the rows."
        )
        blocks = [intro, *blocks, [_threshold_table(ranking, name, SIDES[side])]]
        findings = _lower_threshold(ranking, name)
    return Section("Probabilities and thresholds", [*blocks, *_ruled_out(found)], findings)


def _places(ranking: Ranking, thresholds: list[float]) -> dict[float, int]:
    """The thresholds that take some rows, and other rows than the one before."""
    places = {threshold: ranking.place_of(threshold) for threshold in thresholds}
    first = {place: threshold for threshold, place in reversed(places.items())}
    return {t: at for t, at in places.items() if at >= 0 and (first[at] == t or t == 0.5)}


def _thresholds(ranking: Ranking) -> dict[float, int]:
    return _places(ranking, [t for t in _THRESHOLDS if t >= min(0.1, ranking.prevalence / 3)])


def _f1(ranking: Ranking, place: int) -> float:
    return float(2 * ranking.hits[place] / (ranking.flagged[place] + ranking.hits[-1]))


def _threshold_table(ranking: Ranking, name: str, side: str) -> ReportTable:
    shares = ranking.recall, ranking.precision, ranking.false_alarms
    rows = [
        [
            f"{threshold:g}",
            f"{ranking.flagged[place]:,}",
            *(percent(share[place], 1) for share in shares),
            f"{_f1(ranking, place):.3f}",
        ]
        for threshold, place in _thresholds(ranking).items()
    ]
    caption = (
        f"On {ranking.flagged[-1]:,} {side} rows. A row is flagged if its probability of {name} is "
        f"at least the threshold. Recall is the share of the {name} rows that are flagged, and "
        "false alarms that of the others. Precision is the share of the flags that are right."
    )
    header = ["Threshold", "Rows flagged", "Recall", "Precision", "False alarms", "F1"]
    return ReportTable(caption, header, rows, range(6))


def _lower_threshold(ranking: Ranking, name: str) -> list[str]:
    """A rare class is seldom the likelier one, so the model's own answers may miss most of it."""
    places = _thresholds(ranking)
    best = max(places, key=lambda threshold: _f1(ranking, places[threshold]), default=0.5)
    usual = _f1(ranking, places[0.5]) if 0.5 in places else 0
    if best >= 0.5 or _f1(ranking, place := places[best]) < usual + 0.05:
        return []
    return [
        f"Flagging every row whose probability of {name} is {best:g} or more would find "
        f"{percent(ranking.recall[place])} of them, and {percent(ranking.precision[place])} of "
        "the flags would be right."
    ]


def _confidence_table(ranking: Ranking, side: str) -> ReportTable:
    total = ranking.flagged[-1]
    rows: list[list[str | Noted]] = [
        [
            f"{threshold:g}",
            f"{ranking.flagged[place]:,}",
            percent(ranking.flagged[place] / total, 1),
            percent(ranking.precision[place], 1),
            f"{ranking.flagged[place] - ranking.hits[place]:,}",
        ]
        for threshold, place in _places(ranking, [*_CONFIDENCES]).items()
    ]
    caption = (
        f"On {total:,} {side} rows. A row is answered only if its likeliest class has at least "
        "the threshold's probability. The rest could go to a person."
    )
    header = ["Threshold", "Rows answered", "Share", "Accuracy", "Errors"]
    return ReportTable(caption, header, rows, range(5))


def _sure_rows(ranking: Ranking) -> list[str]:
    place, total = ranking.place_of(0.8), ranking.flagged[-1]
    if place < 0 or not 0.05 < ranking.flagged[place] / total < 0.99:
        return []
    return [
        f"It gives its answer a probability of 0.8 or more on "
        f"{percent(ranking.flagged[place] / total)} of the rows, and is right on "
        f"{percent(ranking.precision[place])} of those."
    ]


def _ruled_out(found: Probabilities) -> list[str]:
    if not (count := int(np.count_nonzero(found.of_truth == 0))):
        return []
    part = -count * np.log(np.finfo(float).eps) / len(found.truth)
    return [
        f"On {counted(count, 'row')}, the true class had a probability of 0. As in scikit-learn, "
        f"such a row counts 36 in the log loss, which makes up {part:.3f} of that score."
    ]
