"""Where a command's tasks run."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

from bagwood.cli.options import say
from bagwood_cluster.connect import connect
from bagwood_cluster.machine import usable_cores
from bagwood_cluster.tasks import Runner
from bagwood_cluster.threads import ThreadRunner

if TYPE_CHECKING:
    from bagwood_cluster.connection import Connection


@dataclass(frozen=True)
class Session:
    runner: Runner
    threads: int
    """How many the driver may use itself."""
    connection: "Connection | None" = None

    def another_runner(self) -> Runner:
        """For a job that runs beside others, since a Dask runner watches one job at a time."""
        if not (opened := self.connection):
            return self.runner
        from bagwood_cluster.dask.runner import DaskRunner

        return DaskRunner(opened.client, stall_timeout=opened.stall_timeout, on_notice=say)


@contextmanager
def open_session(spec: str, **options: Any) -> Iterator[Session]:
    if spec.lower() == "threads":
        threads = options.pop("threads", None) or options.pop("workers", None) or usable_cores()
        if options:
            flag = next(iter(options)).replace("_", "-")
            raise click.UsageError(f"--{flag} needs a cluster; add --cluster local.")
        yield Session(ThreadRunner(threads), threads)
        return
    with connect(spec, preload=["bagwood.engine.worker"], **options) as connection:
        if connection.dashboard_url:
            say(f"Dashboard: {connection.dashboard_url}")
        for note in connection.notes:
            say(note)
        with connection.runner(on_notice=say) as runner:
            yield Session(runner, usable_cores(), connection)
