"""Where a command's tasks run, and what the user sees of them meanwhile."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

from cluster.connect import connect
from cluster.machine import usable_cores
from cluster.tasks import Runner
from cluster.threads import ThreadRunner
from trainer.cli.options import say
from trainer.report.summary import SIDE_WORDS

if TYPE_CHECKING:
    from cluster.connection import Connection
    from trainer.engine.progress import Progress, Watcher

_PLAIN_LINE_SECONDS = 2.0


@dataclass(frozen=True)
class Session:
    runner: Runner
    threads: int
    """That the driver may use itself."""
    connection: "Connection | None" = None


@contextmanager
def open_session(spec: str, **options: Any) -> Iterator[Session]:
    if spec.lower() == "threads":
        threads = options.pop("threads", None) or options.pop("workers", None) or usable_cores()
        if options:
            flag = next(iter(options)).replace("_", "-")
            raise click.UsageError(f"--{flag} needs a cluster; add --cluster local.")
        yield Session(ThreadRunner(threads), threads)
        return
    with connect(spec, preload=["trainer.engine.worker"], **options) as connection:
        from cluster.runner import DaskRunner

        if connection.dashboard_url:
            say(f"Dashboard: {connection.dashboard_url}")
        for note in connection.notes:
            say(note)
        runner = DaskRunner(connection.client, patience=connection.patience, on_notice=say)
        yield Session(runner, usable_cores(), connection)


@contextmanager
def watching(session: Session, title: str, metric: str) -> Iterator["Watcher"]:
    """Progress in the terminal, and on our page of the dashboard."""
    page = None
    if session.connection:
        from cluster.page import ProgressPage

        page = ProgressPage(session.connection.client, session.connection.dashboard_url)
        if page.url:
            say(f"Progress:  {page.url}")

    with _bar() if sys.stderr.isatty() else _plain_lines() as show:

        def watcher(progress: "Progress") -> None:
            show(progress)
            if page:
                page.publish(
                    title=title,
                    done=progress.done,
                    total=progress.total,
                    rate=progress.rate,
                    series={
                        f"{SIDE_WORDS[side]} {metric}": list(enumerate(curve, 1))
                        for side, curve in progress.curves.items()
                    },
                    finished=progress.done == progress.total,
                )

        yield watcher


def _pace(progress: "Progress") -> str:
    if not progress.grown:
        return ""
    minutes, seconds = divmod(round((progress.total - progress.done) / progress.rate), 60)
    return (
        f"{progress.rate:,.{0 if progress.rate >= 10 else 2}f} trees/s, {minutes}:{seconds:02} left"
    )


@contextmanager
def _plain_lines() -> Iterator["Watcher"]:
    last = -_PLAIN_LINE_SECONDS

    def show(progress: "Progress") -> None:
        nonlocal last
        if progress.done == progress.total or time.monotonic() - last >= _PLAIN_LINE_SECONDS:
            last = time.monotonic()
            say(f"{progress.done:,}/{progress.total:,} trees  {_pace(progress)}".rstrip())

    yield show


@contextmanager
def _bar() -> Iterator["Watcher"]:
    from rich import console, progress

    columns = progress.BarColumn(), progress.MofNCompleteColumn(), "trees  {task.description}"
    bar = progress.Progress(*columns, console=console.Console(stderr=True), refresh_per_second=4)
    task = bar.add_task("")

    def show(now: "Progress") -> None:
        bar.update(task, completed=now.done, total=now.total, description=_pace(now))
        if now.done < now.total:
            bar.start()
        else:
            bar.stop()

    try:
        yield show
    finally:
        if bar.live.is_started:
            bar.stop()
