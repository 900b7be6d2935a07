"""A live page of a run's progress, on the Dask dashboard."""

import json
import math
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin

from distributed import Client

from cluster import dashboard
from cluster.health import in_background

WAIT_SECONDS = 3
MOST_POINTS = 400


class ProgressPage:
    """The page rests on Dask's internals and a run can do without it, so nothing here raises."""

    def __init__(self, client: Client, dashboard_url: str | None) -> None:
        self.url: str | None = None
        self._client = client
        self._latest: str | None = None
        self._sending: Future[None] | None = None
        if dashboard_url:
            with suppress(Exception):
                in_background(client, self._install()).result(WAIT_SECONDS)
                self.url = urljoin(dashboard_url, f"/{dashboard.ROUTE}")

    def publish(
        self,
        *,
        title: str,
        done: int,
        total: int,
        rate: float,
        unit: str = "trees",
        series: Mapping[str, Sequence[Sequence[float]]] | None = None,
        finished: bool = False,
    ) -> None:
        """Replaces what the page shows. Only the last call, with `finished`, waits to be heard."""
        if not self.url:
            return
        with suppress(Exception):
            self._latest = json.dumps(
                {
                    "title": title,
                    "done": int(done),
                    "total": int(total),
                    "rate": float(rate) if math.isfinite(rate) else 0,
                    "unit": unit,
                    "series": {name: _thin(points) for name, points in (series or {}).items()},
                    "finished": bool(finished),
                }
            )
            # One message at a time, so that none overtakes another or piles up.
            if finished and self._sending:
                self._sending.exception(WAIT_SECONDS)
            if not self._sending or self._sending.done():
                self._sending = in_background(self._client, self._send())
            if finished:
                self._sending.result(WAIT_SECONDS)

    async def _install(self) -> None:
        await self._client.run_on_scheduler(dashboard.install)

    async def _send(self) -> None:
        sent = None
        while sent is not self._latest and self._client.scheduler:
            sent = self._latest
            await self._client.scheduler.bagwood_progress(progress=sent)


def _thin(points: Sequence[Sequence[float]]) -> list[Any]:
    """Keeps the early points, where a curve moves most, and ever fewer of the later ones."""
    kept: Sequence[int] = range(len(points))
    if len(points) > MOST_POINTS:
        steps = (step / (MOST_POINTS - 1) for step in range(MOST_POINTS))
        kept = sorted({round((len(points) - 1) * step**2) for step in steps})
    pairs = ((float(points[i][0]), float(points[i][1])) for i in kept)
    return [(x, y) for x, y in pairs if math.isfinite(x + y)]
