"""The rows on which the trees disagree most, with their votes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.ensemble.scores import Scores
from bagwood.errors import BagwoodError
from bagwood.report.plots import canvas
from bagwood.report.plots.canvas import (
    BLUE,
    EDGE,
    FAINT,
    HALF_PAGE,
    ORANGE,
    RED,
    RULE,
    Picture,
    mark,
)
from bagwood.report.plots.lettering import counted, fitted, padded, percent, ticks, widest
from bagwood.report.plots.projection import take
from bagwood.report.subject import SIDES, Subject

SHOWN = 8
_STEP, _THUMB = 0.48, 0.42
_NAMED_CLASSES = 3


def most_disputed(scores: Scores, count: int = SHOWN) -> NDArray[np.int64]:
    """Places among the side's rows: by the smallest margin, or by the widest spread."""
    tally = scores.tally
    voters = tally.voters
    # Two trees that happen to be a row's only voters make a tie, but not much of a dispute.
    heard = np.flatnonzero(voters >= max(1, np.median(voters)))
    if tally.task.n_classes:
        order = np.lexsort((tally.totals.max(axis=1)[heard] / voters[heard], tally.margin[heard]))
    else:
        order = np.argsort(-tally.spread[heard], kind="stable")
    return heard[order[:count]]


def plot_disputed(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    count: int = SHOWN,
    side: str | None = None,
    image_shape: tuple[int, int] | None = None,
) -> Picture:
    """Among `X`, or else among the run's "test" or "oob" rows. Rows are numbered from 0."""
    subject = Subject.of(model, X, y, image_shape)
    if subject.model.n_trees < 2:
        raise BagwoodError("One tree cannot disagree with itself; plot_disputed needs several.")
    if count < 1:
        raise BagwoodError(f"count must be at least 1, not {count}.")
    scores = subject.scores[side := subject.side(side, with_truth=False)]
    places = most_disputed(scores, count)
    title = f"The most disputed {SIDES[side]} rows"
    if not subject.schema.n_classes:
        return _spreads(scores, places, subject.schema.target, title)
    return _votes(subject, scores, places, _images(subject, side, scores.rows[places]), title)


def _images(subject: Subject, side: str, rows: NDArray[Any]) -> NDArray[Any] | None:
    if not subject.image_shape:
        return None
    if subject.given:
        return canvas.greys(take(subject.given.X, rows), subject.image_shape)
    kept = subject.exhibits.disputed
    if not kept or side != subject.disputed_side:
        return None
    places = {row: place for place, row in enumerate(kept.key.tolist())}
    if not places.keys() >= {*rows.tolist()}:  # They were kept for another number of trees.
        return None
    return canvas.greys(kept.pixels[[places[row] for row in rows]], subject.image_shape)


def _votes(
    subject: Subject, scores: Scores, places: NDArray[Any], images: Any, title: str
) -> Picture:
    classes, tally = (*subject.schema.classes, "(new)"), scores.tally
    truths = scores.truth[places].tolist()
    names = [f"row {row:,}" for row in scores.rows[places]]
    answers = [f"true: {fitted(classes[t], 1.1)}" if t >= 0 else "" for t in truths]
    text_left = EDGE + (0 if images is None else _THUMB + 0.1)
    left = text_left + widest([*names, *answers]) + 0.15
    slot = min(widest(fitted(label, 1.3) for label in classes[:200]) + 0.95, 2.25)
    wide = max(HALF_PAGE - left - EDGE - 0.2, slot * min(_NAMED_CLASSES, len(classes) - 1))
    height = 0.5 + _STEP * len(places)
    soft = tally.task.soft
    note = "The leading classes; the true one is blue and ticked. Rows count from 0."
    picture = Picture(left + wide + EDGE + 0.2, height, title, note)
    board = None if images is None else picture.board()
    boxes, colours = [], []
    for line, (place, truth) in enumerate(zip(places, truths, strict=True)):
        top = height - _STEP * line
        if board and subject.image_shape:
            across, down = canvas.fit_in(subject.image_shape, _THUMB)
            canvas.show(board, images[line], (EDGE, EDGE + across, top - down, top))
            picture.boxes([(EDGE, top - down, across, down)], "none", edgecolors=RULE, linewidths=1)
        picture.write(text_left, top - 0.12, names[line], color=FAINT)
        picture.write(text_left, top - 0.3, answers[line])
        shares = tally.totals[place] / tally.totals[place].sum()
        leaders = [k for k in np.argsort(-shares, kind="stable")[:_NAMED_CLASSES] if shares[k]]
        if 0 <= truth < len(shares) and shares[truth] and truth not in leaders:
            leaders[-1] = truth
        boxes.append((left, top - 0.38, wide, 0.15))
        colours.append("#eeeeee")
        start, words = left, []
        for label in leaders:
            boxes.append((start, top - 0.38, wide * shares[label], 0.15))
            colours.append(BLUE if label == truth else ORANGE)
            start += wide * shares[label]
            amount = percent(shares[label])
            amount = amount if soft else counted(int(tally.totals[place, label]), "vote")
            name = fitted(classes[label], 1.3)
            words.append(f"{'✓ ' * int(label == truth)}{name}: {amount}")
        picture.write(left, top - 0.12, fitted("    ".join(words), wide + 0.2))
    picture.boxes(boxes, colours, edgecolors="white", linewidths=1)
    axes = picture.panel(left, 0.5, wide, 0.01)
    axes.set(xlim=(0, 100), yticks=[])
    label = "Mean probability" if soft else "Share of the votes"
    mark(axes.xaxis, label, ticks(0, 100, 5, "%"))
    return picture


def _spreads(scores: Scores, places: NDArray[Any], target: str, title: str) -> Picture:
    mean, spread = scores.tally.prediction[places], scores.tally.spread[places]
    truth, voters = scores.truth[places], scores.tally.voters[places]
    names = [
        f"row {row:,} ({counted(int(count), 'tree')})"
        for row, count in zip(scores.rows[places], voters, strict=True)
    ]
    reached = np.concatenate([mean - spread, mean + spread, truth[scores.task.is_known(truth)]])
    ends = padded(reached.min(), reached.max())
    left, tall = EDGE + 0.12 + widest(names), 0.36 * max(len(places), 3)
    room = widest(ticks(*ends)[1])
    wide = HALF_PAGE - left - EDGE - room / 2
    picture = Picture(HALF_PAGE, 1.0 + tall, title, "Rows count from 0.")
    predicted: dict[str, Any] = {"color": BLUE, "marker": "o", "markersize": 5}
    actual: dict[str, Any] = {"color": RED, "marker": "D", "markersize": 5, "linestyle": "none"}
    entries = [("Mean of the trees ± their standard deviation", predicted), ("True value", actual)]
    picture.key(EDGE, 1.0 + tall, entries)
    axes = picture.panel(left, 0.5, wide, tall)
    lines = np.arange(len(places))
    axes.errorbar(mean, lines, xerr=spread, linestyle="none", **predicted)
    axes.plot(truth, lines, zorder=3, **actual)
    axes.set(xlim=ends, ylim=(len(places) - 0.5, -0.5))
    axes.grid(axis="x", color=RULE, linewidth=0.5)
    mark(axes.xaxis, fitted(target, wide), ticks(*ends, int(np.clip(wide / (room + 0.25), 2, 6))))
    mark(axes.yaxis, "", (lines.tolist(), names))
    return picture
