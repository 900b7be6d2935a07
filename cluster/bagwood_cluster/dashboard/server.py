"""The part of the live page that is in the scheduler. It is there only while some run is."""

import asyncio
import json
import time
from contextlib import suppress
from importlib import resources
from typing import Any

from distributed import Scheduler
from tornado import web, websocket

from bagwood_cluster.dask import internals

ROUTE = "bagwood"
HANDLER = "bagwood_progress"
_MOST_ENDED_RUNS = 20
_BROWSER_SECONDS = 1.0


class _Page(web.RequestHandler):
    def get(self) -> None:
        self.write(resources.files(__package__).joinpath("page.html").read_bytes())


class _Snapshot(web.RequestHandler):
    def get(self) -> None:
        self.set_header("Content-Type", "application/json")
        self.set_header("Cache-Control", "no-store")
        self.write(self.settings["runs"].as_json())


class _Browser(websocket.WebSocketHandler):
    """An open page. It is told of each change, since it could not ask once the routes are gone."""

    def open(self, *_: str, **__: str) -> None:
        runs: RunListPlugin = self.settings["runs"]
        self.scheduler = runs.scheduler
        self.up_to_date = asyncio.Event()
        self.up_to_date.set()
        _browsers.add(self)
        self.show(runs.as_json())

    def show(self, runs: str) -> None:
        self._latest = runs
        if self.up_to_date.is_set():
            self.up_to_date.clear()
            self._send()

    def on_pong(self, data: bytes) -> None:
        """Send the next state only now, so that none pile up for a slow browser."""
        if self._sent is self._latest:
            self.up_to_date.set()
        else:
            self._send()

    def on_message(self, message: str | bytes) -> None:
        self.close()

    def on_close(self) -> None:
        if self in _browsers:
            _browsers.remove(self)
            self.up_to_date.set()

    def _send(self) -> None:
        self._sent = self._latest
        with suppress(websocket.WebSocketClosedError):
            # asyncio would log a failed write that nobody had looked at.
            self.write_message(self._sent).add_done_callback(lambda write: write.exception())
            self.ping()


_browsers: set[_Browser] = set()
"""The open pages. They outlast the plugin, so that they show even a very short next run."""


class RunListPlugin(internals.TemporaryPlugin):
    """Serves the page, and holds the state of each run that it lists."""

    name = "bagwood-page"

    def install(self) -> None:
        self._runs: dict[str, dict[str, Any]] = {}
        self.undo.callback(_update_menu, self.scheduler)
        super().install()
        self.add_handler(HANDLER, self.update)
        routes: list[Any] = [
            (f"/{ROUTE}", _Page),
            (rf"/{ROUTE}\.json", _Snapshot),
            (rf"/{ROUTE}\.ws", _Browser),
        ]
        application = web.Application(routes, runs=self, websocket_max_message_size=1024)
        internals.web_applications(self.scheduler).insert(0, application)
        self.undo.callback(internals.web_applications(self.scheduler).remove, application)
        _update_menu(self.scheduler)

    async def update(self, run: str, state: str, leaving: bool) -> None:
        """Take a run's new state, as JSON, from its driver."""
        if run not in self.clients:
            return
        self._set(run, json.loads(state))
        if leaving:
            self.leave(run)
            # The driver may be about to close this scheduler, or the tunnel to it.
            with suppress(TimeoutError):
                async with asyncio.timeout(_BROWSER_SECONDS):
                    for browser in self._open_pages():
                        await browser.up_to_date.wait()

    def leave(self, run: str) -> None:
        if run in self._runs and not self._runs[run]["ended"]:  # Its driver was killed.
            self._set(run, self._runs[run] | {"state": "stopped", "ended": time.time()})
        super().leave(run)

    def as_json(self) -> str:
        return json.dumps(list(self._runs.values()))

    def _set(self, run: str, state: dict[str, Any]) -> None:
        self._runs[run] = state
        gone = [other for other in self._runs if other not in self.clients]
        for other in gone:
            resumed = state["name"] and self._runs[other]["name"] == state["name"]
            if resumed or other in gone[:-_MOST_ENDED_RUNS]:
                del self._runs[other]
        runs = self.as_json()
        for browser in self._open_pages():
            browser.show(runs)

    def _open_pages(self) -> list[_Browser]:
        return [browser for browser in _browsers.copy() if browser.scheduler is self.scheduler]


def _update_menu(scheduler: Scheduler) -> None:
    """List our page in the menu of Dask's dashboard for just as long as it is served."""
    pages = internals.dashboard_menu(scheduler)
    if ROUTE in pages:
        pages.remove(ROUTE)
    if RunListPlugin.name in scheduler.plugins:
        pages.insert(1, ROUTE)


class _LazyDashboard(web.Application):
    def find_handler(self, request: Any, **options: Any) -> Any:
        if request.path.startswith(f"/{ROUTE}"):  # A page left open, which looks for a new run.
            return super().find_handler(request, **options)
        scheduler = self.settings["scheduler"]
        internals.web_applications(scheduler).remove(self)
        application = internals.load_dashboard(scheduler)
        _update_menu(scheduler)
        return application.find_handler(request, **options)


def serve_dashboard(scheduler: Scheduler) -> int:
    """Have a scheduler load Dask's dashboard at the first visit, and return the port.

    Importing Bokeh at once would slow the start of every run.
    """
    internals.web_applications(scheduler).append(_LazyDashboard(scheduler=scheduler))
    return internals.http_port(scheduler)
