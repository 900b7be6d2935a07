"""What the user sees of a run while it lasts: in the terminal, and on the live page."""

import math
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from bagwood.cli.options import say
from bagwood.cli.session import Session
from bagwood.engine.driver import Training
from bagwood.engine.progress import Progress, Watcher
from bagwood.errors import BagwoodError
from bagwood.report.summary import SIDE_WORDS
from bagwood_cluster.errors import ClusterError

if TYPE_CHECKING:
    from bagwood_cluster.dashboard.page import ProgressPage, ScoreCurve

_PLAIN_LINE_SECONDS = 2.0


@dataclass(frozen=True)
class LivePage:
    page: "ProgressPage | None"
    """None where there is no cluster."""
    metric: str

    def show(self, now: Progress) -> None:
        if self.page:
            series = [
                self._series(side, curve, "on a random sample of rows" * (side in now.sampled))
                for side, curve in now.curves.items()
                if curve
            ]
            self.page.publish(
                name=now.run, done=now.done, total=now.total, rate=now.rate, series=series
            )

    def finish(self, training: Training) -> None:
        if self.page:
            series = [
                self._series(side, scores.curve.tolist(), f"on {n_rows:,} rows")
                for side, scores in training.scores.items()
                if (n_rows := scores.scored.sum())
            ]
            self.page.end("finished", series=series)

    def _series(self, side: str, curve: list[float], note: str) -> "ScoreCurve":
        from bagwood_cluster.dashboard.page import ScoreCurve

        figure = f"{curve[-1]:.4f}" if math.isfinite(curve[-1]) else "undefined"
        return ScoreCurve(f"{SIDE_WORDS[side]} {self.metric}", curve, figure, note)


@contextmanager
def live_page(session: Session, title: str, metric: str) -> Iterator[LivePage]:
    """Lists the run on our page of the dashboard, and tells the page how it ended."""
    if not (connection := session.connection):
        yield LivePage(None, metric)
        return
    from bagwood_cluster.dashboard.page import ProgressPage

    with ProgressPage(connection.client, connection.dashboard_url, title) as page:
        if page.url:
            say(f"Progress:  {page.url}")
        try:
            yield LivePage(page, metric)
        except Exception as error:
            worded = isinstance(error, BagwoodError | ClusterError)
            page.end("failed", str(error) if worded else "The terminal says why.")
            raise


@contextmanager
def terminal_progress(also: Watcher) -> Iterator[Watcher]:
    with _bar() if sys.stderr.isatty() else _plain_lines() as show:

        def watcher(progress: Progress) -> None:
            also(progress)
            show(progress)

        yield watcher


def _pace(progress: Progress) -> str:
    if not progress.grown:
        return ""
    rate = f"{progress.rate:,.{0 if progress.rate >= 10 else 2}f} trees/s"
    if progress.total is None or progress.done == progress.total:
        return rate
    minutes, seconds = divmod(round((progress.total - progress.done) / progress.rate), 60)
    return f"{rate}, {minutes}:{seconds:02} left"


@contextmanager
def _plain_lines() -> Iterator[Watcher]:
    last, unsaid = -_PLAIN_LINE_SECONDS, ""

    def show(progress: Progress) -> None:
        nonlocal last, unsaid
        unsaid = f"{progress.count}  {_pace(progress)}".rstrip()
        if progress.done == progress.total or time.monotonic() - last >= _PLAIN_LINE_SECONDS:
            say(unsaid)
            last, unsaid = time.monotonic(), ""

    try:
        yield show
    finally:
        if unsaid:  # A run that is broken off ends on the count that the page shows.
            say(unsaid)


@contextmanager
def _bar() -> Iterator[Watcher]:
    from rich import console, progress

    columns = progress.BarColumn(), "{task.description}"
    bar = progress.Progress(*columns, console=console.Console(stderr=True), refresh_per_second=4)
    task = bar.add_task("", total=None)

    def show(now: Progress) -> None:
        words = f"{now.count}  {_pace(now)}"
        bar.update(task, completed=now.done, total=now.total, description=words)
        if now.total is None or now.done < now.total:
            bar.start()
        else:
            bar.stop()

    try:
        yield show
    finally:
        if bar.live.is_started:
            bar.stop()
