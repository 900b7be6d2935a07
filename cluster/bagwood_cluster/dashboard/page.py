"""A run's entry on the live page, which is part of the Dask dashboard."""

import asyncio
import json
import math
import secrets
import time
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, Self
from urllib.parse import urljoin

from distributed import Client

from bagwood_cluster.dashboard.server import HANDLER, ROUTE, RunListPlugin
from bagwood_cluster.dask.internals import call_scheduler, in_background

JOIN_SECONDS = 10
LEAVE_SECONDS = 3
MOST_POINTS = 400
_PAUSE_SECONDS = 0.1


@dataclass(frozen=True)
class ScoreCurve:
    """One line on the page's chart."""

    name: str
    curve: Sequence[float]
    """The score after 1, 2, ... trees."""
    figure: str
    """The latest score as text, so that the page rounds it as the terminal does."""
    note: str = ""


class ProgressPage:
    """The driver's handle on a run's entry. A run can do without it, so nothing here raises."""

    def __init__(self, client: Client, dashboard_url: str | None, title: str) -> None:
        self.url: str | None = None
        self._client = client
        self._run = secrets.token_hex(8)
        self._state: dict[str, Any] = {
            "title": title,
            "name": "",
            "state": "preparing",
            "ended": None,
            "reason": "",
            "done": 0,
            "total": 0,
            "rate": 0,
            "series": [],
        }
        self._leaving = False
        self._sending: Future[None] | None = None
        if dashboard_url:
            with suppress(Exception):
                joined: Future[None] = Future()
                self._sending = in_background(client, self._keep_sending, joined)
                self._sending.add_done_callback(lambda _: joined.cancel())
                joined.result(JOIN_SECONDS)
                self.url = urljoin(dashboard_url, f"/{ROUTE}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Wait until open pages have the last state, and take the run off the scheduler."""
        self.end("stopped")
        self._leaving = True
        if self._sending:
            with suppress(Exception):
                self._sending.result(LEAVE_SECONDS)
            self._sending.cancel()

    def publish(
        self,
        *,
        name: str,
        done: int,
        total: int | None,
        rate: float,
        series: Sequence[ScoreCurve] = (),
    ) -> None:
        """Show the run's progress, in place of any earlier run of that `name` which has ended.

        `total` is None while it is not known.
        """
        self._state = self._state | {
            "name": name,
            "state": "running" if total is None or done < total else "finishing",
            "done": int(done),
            "total": total and int(total),
            "rate": float(rate) if math.isfinite(rate) else 0,
            "series": _described(series),
        }

    def end(
        self,
        outcome: Literal["finished", "stopped", "failed"],
        reason: str = "",
        series: Sequence[ScoreCurve] | None = None,
    ) -> None:
        """Show how the run ended. Only the first call counts."""
        if not self._state["ended"]:
            last: dict[str, Any] = {"state": outcome, "ended": time.time(), "reason": reason}
            if series is not None:
                last["series"] = _described(series)
            self._state = self._state | last

    async def _keep_sending(self, joined: Future[None]) -> None:
        """Send each new state, one at a time, so that none overtakes another or piles up."""
        client, sent, leaving = self._client, None, False
        await client.run_on_scheduler(RunListPlugin.join, self._run, client.id)
        while not leaving and client.scheduler:
            if (leaving := self._leaving) or sent is not self._state:
                state = json.dumps(sent := self._state)
                await call_scheduler(client, HANDLER, run=self._run, state=state, leaving=leaving)
            if not joined.done():
                joined.set_result(None)
            await asyncio.sleep(0 if leaving else _PAUSE_SECONDS)


def _described(series: Sequence[ScoreCurve]) -> list[dict[str, Any]]:
    return [
        {"name": each.name, "figure": each.figure, "note": each.note, "points": _thin(each.curve)}
        for each in series
    ]


def _thin(curve: Sequence[float]) -> list[tuple[int, float]]:
    """Keep the early points, where a curve moves most, and ever fewer of the later ones."""
    kept: Sequence[int] = range(len(curve))
    if len(curve) > MOST_POINTS:
        steps = (step / (MOST_POINTS - 1) for step in range(MOST_POINTS))
        kept = sorted({round((len(curve) - 1) * step**2) for step in steps})
    return [(i + 1, round(float(curve[i]), 5)) for i in kept if math.isfinite(curve[i])]
